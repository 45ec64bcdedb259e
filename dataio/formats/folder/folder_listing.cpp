#include "shardwave/dataio/formats/folder/folder_listing.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>
#include <utility>

#include "shardwave/dataio/audio/audio_file.h"
#include "shardwave/dataio/audio/glance.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/folder/folder_splits.h"
#include "shardwave/dataio/formats/folder/foreign_formats.h"
#include "shardwave/dataio/formats/folder/own_output.h"
#include "shardwave/dataio/formats/folder/side_files.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/index/spot_check.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

struct Verdict {
  FolderContent content = FolderContent::kNothing;
  /// Why a file that may hold audio is left out.
  std::string doubt;
  FileStamp stamp;
};

FileStamp stamp_if_any(const fs::path& path) {
  try {
    return stamp_of(path).value_or(FileStamp{});
  } catch (const IoError&) {
    return {};
  }
}

Verdict look_into(const fs::path& file) {
  try {
    const ByteSourcePtr source = open_file(file);
    const bool is_video = has_video_suffix(file.filename().native());
    // The scan is for its message.
    const bool is_audio = looks_like_audio(source) || (is_video && !scan_audio(source).empty());
    return {.content = is_audio ? FolderContent::kAudio : FolderContent::kNothing};
  } catch (const TransientIoError&) {
    throw;  // It says nothing of the file, which must not be left out for it.
  } catch (const Error& error) {
    // Neither does a server's refusal, and the object's stamp would not tell of its end.
    if (store_of(file.native()).is_remote() && dynamic_cast<const IoError*>(&error) != nullptr) throw;
    return {.doubt = fmt::format("{}; {}", error.finding(), error.remedy()), .stamp = stamp_if_any(file)};
  }
}

/// The files of the best content seen so far.
struct BestFiles {
  FolderContent content = FolderContent::kText;
  std::vector<std::string> files;
  std::uint64_t seen = 0;
  /// The largest group of files whose format is known and cannot be opened tells what the folder is.
  std::map<std::string_view, std::pair<std::uint64_t, std::string>> foreign;

  void note_foreign(const std::string& file) {
    const std::optional<ForeignFormat> format = foreign_format_of(file, "");
    if (!format || format->is_any_text) return;
    auto& [count, first] = foreign[format->name];
    if (count++ == 0 || file < first) first = file;
  }

  void add(FolderContent kind, std::string file) {
    if (kind == FolderContent::kNothing && content == FolderContent::kText) note_foreign(file);
    if (kind < content) files.clear();
    content = std::min(content, kind);
    if (kind == content) files.push_back(std::move(file));
    ++seen;
  }
};

/// A folder, or a file that was left out and may be repaired.
struct FolderRecord {
  TextRef path;
  FileStamp stamp;
};

struct Subfolder {
  /// Empty, or ending in a slash.
  std::string prefix;
  /// The real paths of this folder and those above it, by which a link that leads in a circle is known.
  std::vector<fs::path> lineage;
  /// What `stage` wrote here or above, relative to the root.
  std::shared_ptr<const std::set<std::string>> staged = std::make_shared<std::set<std::string>>();
};

struct Contents {
  FileStamp stamp;
  std::vector<std::pair<FolderContent, std::string>> files;
  /// Files whose names do not tell.
  std::vector<std::string> unknown;
  std::vector<std::string> side_files;
  std::vector<Subfolder> folders;
};

std::shared_ptr<const std::set<std::string>> staged_within(const fs::path& path, const Subfolder& folder) {
  const std::vector<std::string> names = staged_names(path);
  if (names.empty()) return folder.staged;
  const auto staged = std::make_shared<std::set<std::string>>(*folder.staged);
  for (const std::string& name : names) staged->insert(folder.prefix + name);
  return staged;
}

Contents list(const fs::path& root, const Subfolder& folder) {
  const fs::path path = root / folder.prefix;
  // Stamped first, so that a change during the walk shows at the next opening.
  Contents contents{.stamp = settled_stamp_of(path).value_or(FileStamp{})};
  if (!folder.prefix.empty() && is_prepared_folder(path)) return contents;
  const auto staged = folder.prefix.empty() ? folder.staged : staged_within(path, folder);
  for (const auto& [name, kind, is_link] : store_of(path.native()).list(path)) {
    if (is_clutter(name) || staged->contains(folder.prefix + name)) continue;
    if (kind == EntryKind::kFile && !has_audio_suffix(name) && may_hold_labels(name))
      contents.side_files.push_back(folder.prefix + name);
    if (kind == EntryKind::kFolder) {
      const fs::path real = is_link ? real_path(path / name) : folder.lineage.back() / name;
      if (std::ranges::find(folder.lineage, real) != folder.lineage.end()) continue;
      contents.folders.push_back({folder.prefix + name + "/", folder.lineage, staged});
      contents.folders.back().lineage.push_back(real);
    } else if (const std::optional<FolderContent> content = content_by_name(name)) {
      contents.files.emplace_back(*content, folder.prefix + name);
    } else if (kind != EntryKind::kOther) {
      contents.unknown.push_back(folder.prefix + name);
    }
  }
  return contents;
}

/// Adds the files to `best`, and returns what is to be said of those that are left out in doubt.
Json add_by_content(std::vector<std::string> files, const fs::path& root, BestFiles& best,
                    IndexWriter& writer, const Observer& observer) {
  std::ranges::sort(files);
  Json doubts;
  std::uint64_t count = 0;
  ordered_for(
      files.size(), 1, [&](std::uint64_t i) { return look_into(root / files[i]); },
      [&](std::uint64_t i, const Verdict& verdict) {
        best.add(verdict.content, files[i]);
        observer.progress({"listing", "files", best.files.size()});
        if (verdict.doubt.empty()) return;
        writer.section("folders").add(FolderRecord{writer.section("text").add_text(files[i]), verdict.stamp});
        if (doubts.is_null()) doubts["first"] = valid_utf8(fmt::format("{}: {}", files[i], verdict.doubt));
        doubts["count"] = ++count;
      });
  return doubts;
}

/// Links that branch at each level lead to one folder by more ways than could ever be walked.
class WalkLimits {
 public:
  explicit WalkLimits(fs::path root) : root_(std::move(root)) {}

  void check(const Subfolder& folder) {
    constexpr std::uint64_t kMostWays = 1000;
    if (std::cmp_greater(folder.lineage.size() - 1, kMaxNesting)) {
      throw DataError({.file = root_ / folder.prefix.substr(0, folder.prefix.find('/'))},
                      fmt::format("has folders more than {} levels deep", kMaxNesting),
                      "move the files higher up, or list them in a manifest");
    }
    if (++ways_[checksum(folder.lineage.back().native())] <= kMostWays) return;
    throw DataError({.file = root_},
                    fmt::format("has links that lead to {} by more than {} ways",
                                folder.lineage.back().native(), kMostWays),
                    "remove the links that repeat it, or list the files in a manifest");
  }

 private:
  fs::path root_;
  std::unordered_map<std::uint64_t, std::uint64_t> ways_;
};

std::string section_of(std::string_view split) {
  return split.empty() ? "files" : fmt::format("files of {}", split);
}

/// Returns the identities of all files, under "", and of each split.
Json write_files(IndexWriter& writer, const std::vector<std::string>& files, FolderContent content,
                 FolderSplits splits) {
  if (splits.empty() && content == FolderContent::kTars) splits = splits_by_file_name(files);
  splits[""].resize(files.size());
  std::iota(splits[""].begin(), splits[""].end(), 0);
  std::vector<TextRef> texts;
  texts.reserve(files.size());
  for (const std::string& file : files) texts.push_back(writer.section("text").add_text(file));
  Json identities;
  for (const auto& [split, positions] : splits) {
    SectionWriter& section = writer.section(section_of(split));
    std::uint64_t identity = 0;
    for (const std::uint64_t position : positions) {
      section.add(texts[position]);
      identity = checksum(files[position], identity);
    }
    identities[split] = identity;
  }
  return identities;
}

/// Returns their identity.
std::uint64_t write_side_files(IndexWriter& writer, const std::vector<std::string>& files) {
  std::uint64_t identity = 0;
  for (const std::string& file : files) {
    writer.section("side files").add(writer.section("text").add_text(file));
    identity = checksum(file, identity);
  }
  return identity;
}

FolderSurvey survey_of(const BestFiles& best, const std::vector<std::string>& side_files,
                       const FolderSplits& splits) {
  if (best.content != FolderContent::kAudio) return {};
  return survey_folder(std::vector<std::string_view>(best.files.begin(), best.files.end()),
                       std::vector<std::string_view>(side_files.begin(), side_files.end()), false, splits);
}

Json walk(IndexWriter& writer, const fs::path& root, const Observer& observer) {
  SectionWriter& text = writer.section("text");
  BestFiles best;
  std::vector<std::string>& files = best.files;
  std::vector<std::string> unknown;
  std::vector<std::string> side_files;
  WalkLimits limits(root);
  for (std::vector<Subfolder> level{{"", {real_path(root)}}}; !level.empty();) {
    std::vector<Subfolder> deeper;
    ordered_for(
        level.size(), 1, [&](std::uint64_t i) { return list(root, level[i]); },
        [&](std::uint64_t i, Contents contents) {
          writer.section("folders").add(FolderRecord{text.add_text(level[i].prefix), contents.stamp});
          for (auto& [content, file] : contents.files) best.add(content, std::move(file));
          std::ranges::move(contents.unknown, std::back_inserter(unknown));
          std::ranges::move(contents.side_files, std::back_inserter(side_files));
          for (const Subfolder& folder : contents.folders) limits.check(folder);
          std::ranges::move(contents.folders, std::back_inserter(deeper));
          observer.progress({"listing", "files", files.size()});
        });
    level = std::move(deeper);
  }
  const Json doubts = add_by_content(std::move(unknown), root, best, writer, observer);
  const auto commonest =
      std::ranges::max_element(best.foreign, {}, [](const auto& group) { return group.second.first; });
  const std::string foreign = commonest == best.foreign.end() ? "" : valid_utf8(commonest->second.second);
  if (best.content == FolderContent::kText && 2 * files.size() <= best.seen)
    best = {.content = FolderContent::kNothing};
  std::ranges::sort(files);
  if (best.content != FolderContent::kAudio && best.content != FolderContent::kNothing) side_files.clear();
  std::erase_if(side_files, [&](const std::string& file) { return std::ranges::binary_search(files, file); });
  std::ranges::sort(side_files);
  const FolderSplits splits = splits_by_folder(files);
  return {{"identities", write_files(writer, files, best.content, splits)},
          {"side_files", write_side_files(writer, side_files)},
          {"survey", survey_of(best, side_files, splits)},
          {"content", best.content},
          {"doubts", doubts},
          {"foreign", foreign}};
}

/// Commands look at all, since nothing else would tell them of a file that was added.
bool folders_are_unchanged(const Index& index, const fs::path& folder, bool recheck) {
  const fs::path root = real_path(folder);
  const auto folders = index.records<FolderRecord>("folders");
  const auto path_of = [root, folders, kept = index.shared_from_this()](std::uint64_t i) -> std::string {
    const std::string_view name = folders[i].path.in(kept->records<char>("text"));
    return name.empty() ? root : root / name;
  };
  return spot_check(
      {.role = WatchedFiles::Role::kFolders,
       .key = checksum(root.native() + to_text(index.summary()), folders.size()),
       .count = folders.size(),
       .path_of = path_of,
       .is_unchanged = [=](std::uint64_t i) { return stamp_if_any(path_of(i)) == folders[i].stamp; }},
      unless_rechecking(recheck, Checks::kAll));
}

}  // namespace

FolderListing::FolderListing(const std::string& folder, const OpenOptions& options)
    : index_(open_index(
          {.source = folder,
           .kind = fmt::format("listing-6 audio-{}", kAudioScanVersion),
           .is_current =
               [&](const Index& index) { return folders_are_unchanged(index, folder, options.recheck); },
           .build = [&](IndexWriter& writer) { return walk(writer, folder, options.observer); }},
          options)) {
  const Json& identities = index_->summary().at("identities");
  if (options.split == kAllSplits) {
    splits_ = {options.split};
  } else if (identities.size() > 1 && !options.old_reading && options.metas.empty()) {
    // Metas that the user names have rows for all of the files.
    splits_.clear();
    for (const auto& item : identities.items()) {
      if (!item.key().empty()) splits_.push_back(item.key());
    }
    if (identities.contains(options.split)) part_ = options.split;
  }
  section_ = section_of(part_);
}

void FolderListing::warn_of_unassigned(const std::string& folder, const Observer& observer) const {
  const auto files = index_->records<TextRef>(section_of(kUnassignedSplit));
  if (part_.find("train") == std::string::npos || files.size() == 0) return;
  observer.warn(fmt::format("{}: the split '{}' has the files in no split's folder: {}{}", folder,
                            kUnassignedSplit, files[0].in(index_->records<char>("text")),
                            files.size() == 1 ? "" : fmt::format(" and {} more", files.size() - 1)));
}

std::string FolderListing::foreign_file() const { return index_->summary().at("foreign"); }

void FolderListing::warn_of_doubts(const std::string& folder, const Observer& observer) const {
  const Json& doubts = index_->summary().at("doubts");
  if (doubts.is_null()) return;
  const std::uint64_t count = doubts.at("count");
  observer.warn(fmt::format("{}: left out {} in which no audio was found{} {}", folder,
                            count == 1 ? "a file" : fmt::format("{} files", count),
                            count == 1 ? ":" : "; the first is", doubts.at("first").get<std::string>()));
}

FolderContent FolderListing::content() const { return index_->summary().at("content"); }

std::uint64_t FolderListing::size() const { return index_->records<TextRef>(section_).size(); }

std::string_view FolderListing::path(std::uint64_t position) const {
  return index_->records<TextRef>(section_)[position].in(index_->records<char>("text"));
}

std::uint64_t FolderListing::identity() const { return index_->summary().at("identities").at(part_); }

std::vector<std::string_view> FolderListing::texts_in(const std::string& section) const {
  const auto records = index_->records<TextRef>(section);
  const auto text = index_->records<char>("text");
  std::vector<std::string_view> texts(records.size());
  for (std::uint64_t i = 0; i < records.size(); ++i) texts[i] = records[i].in(text);
  return texts;
}

std::vector<std::string_view> FolderListing::paths_of_all_splits() const { return texts_in(section_of("")); }

std::vector<std::string_view> FolderListing::side_files() const { return texts_in("side files"); }

std::uint64_t FolderListing::identity_of_names() const {
  return checksum(to_text(index_->summary().at("identities")), index_->summary().at("side_files"));
}

FolderSurvey FolderListing::survey() const {
  FolderSurvey survey = index_->summary().at("survey");
  survey.has_classes = survey.has_classes || std::ranges::count(survey.splits_with_classes, part_) > 0;
  return survey;
}

namespace {

/// A corpus of which only train-clean-100/ was downloaded also answers to that name.
bool lies_in_folder_named(const FolderListing& listing, const std::string& split) {
  if (listing.size() == 0) return false;
  const std::string first = lower_case(fmt::format("/{}", listing.path(0)));
  const std::size_t at = first.find(fmt::format("/{}/", split));
  return at != std::string::npos &&
         listing.path(listing.size() - 1).starts_with(listing.path(0).substr(0, at + split.size() + 1));
}

}  // namespace

Source with_splits_of(Source source, const std::string& folder, const FolderListing& listing,
                      const OpenOptions& options) {
  source.splits = listing.splits();
  if (listing.part().empty()) {
    if (lies_in_folder_named(listing, options.split)) source.splits = {options.split};
    return source;
  }
  source.open_split = [open = std::move(source.open_split), folder, listing, observer = options.observer] {
    listing.warn_of_unassigned(folder, observer);
    Table table = open();
    table.old_rows_option =
        table.old_rows_option.empty() ? option("split", "all") : option("old_reading", "true");
    return table;
  };
  return source;
}

}  // namespace shardwave
