#include "shardwave/dataio/formats/manifest/id_join.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/manifest/row_paths.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/table/nested_fields.h"

namespace shardwave {
namespace {

/// How well one field names the files of one folder.
struct JoinScore {
  std::uint64_t folder = 0;
  std::uint64_t field = 0;
  std::uint64_t rows = 0;
  std::uint64_t files = 0;
  /// The same for fields that give each row the same file.
  std::uint64_t pairing = 0;
  /// Of the files, those whose names are more than a number.
  std::uint64_t worded_files = 0;
};

std::vector<std::uint64_t> files_of_row(const FilesByName& files, const FieldPicker& picker,
                                        std::uint64_t row) {
  const std::string name = name_in(picker.pick(row)[0]);
  return name.empty() ? std::vector<std::uint64_t>() : files.find(name);
}

bool is_numbered(std::string_view path) {
  return std::filesystem::path(path).stem().native().find_first_not_of("0123456789") == std::string::npos;
}

JoinScore score_of(const Metas& metas, const std::string& field, const FilesByName& files) {
  const FieldPicker picker(metas, {field});
  const std::uint64_t samples = files.size() == 0 ? 0 : std::min<std::uint64_t>(metas.rows(), 4096);
  bool has_any = false;
  for (std::uint64_t i = 0; i < samples && !has_any; ++i)
    has_any = !files_of_row(files, picker, i * metas.rows() / samples).empty();
  JoinScore score;
  if (!has_any) return score;
  std::vector<bool> is_named(files.size());
  ordered_for(
      metas.rows(), 256, [&](std::uint64_t row) { return files_of_row(files, picker, row); },
      [&](std::uint64_t row, const std::vector<std::uint64_t>& found) {
        if (found.empty()) return;
        ++score.rows;
        score.pairing += checksum(record_bytes(row), found.front());
        if (is_named[found.front()]) return;
        is_named[found.front()] = true;
        ++score.files;
        score.worded_files += is_numbered(files.path(found.front())) ? 0 : 1;
      });
  return score;
}

/// The best first.
std::vector<JoinScore> scores_of(const Metas& metas, const JoinRequest& request,
                                 const std::vector<FilesByName>& folders, const OpenOptions& options) {
  std::uint64_t inputs = metas.identity();
  std::string kind = fmt::format("join-2 {}", to_text(request.fields));
  for (const FilesByName& files : folders) {
    inputs = checksum(record_bytes(files.identity()), inputs);
    kind += fmt::format(" {}", valid_utf8(files.folder().filename().native()));
  }
  const auto build = [&](IndexWriter& writer) {
    for (std::size_t folder = 0; folder < folders.size(); ++folder) {
      for (std::size_t field = 0; field < request.fields.size(); ++field) {
        JoinScore score = score_of(metas, request.fields[field], folders[folder]);
        score.folder = folder;
        score.field = field;
        writer.section("scores").add(score);
      }
    }
    return Json::object();
  };
  const IndexPtr index =
      open_index({.source = request.table, .kind = kind, .inputs = inputs, .build = build}, options);
  const Records<JoinScore> stored = index->records<JoinScore>("scores");
  std::vector<JoinScore> scores;
  for (const JoinScore& score : stored.range(0, stored.size())) {
    // A few numbers that many rows share, such as those of folds, fit numbered files by chance.
    const std::uint64_t rows = score.worded_files > 0 ? score.rows : score.files;
    const bool is_clear = 2 * rows >= metas.rows() || 2 * score.files >= folders.at(score.folder).size();
    if (score.rows > 0 && (is_clear || request.is_field_known))
      scores.insert(std::ranges::upper_bound(scores, score.files, std::greater(), &JoinScore::files), score);
  }
  return scores;
}

}  // namespace

ManifestAudio IdJoin::audio(const std::shared_ptr<const Metas>& metas) const {
  const auto path_of = [metas, files = files, picker = FieldPicker(*metas, {field})](std::uint64_t row) {
    std::string name = name_in(picker.pick(row)[0]);
    const std::vector<std::uint64_t> found = files.find(name);
    // The column says that it is missing.
    if (found.empty()) return name;
    if (found.size() == 1) return std::string(files.path(found.front()));
    throw DataError(
        metas->place(row),
        fmt::format("'{}' may be {} or {}", excerpt(name), files.path(found[0]), files.path(found[1])),
        fmt::format("choose a folder by {}, or spell the path out by {}", option("root"),
                    option("files", "audio=PATTERN")));
  };
  return {
      .key = fmt::format("joined-1 {} {} {}", to_text(field), files.identity(), metas->skipped_rows_key()),
      .path_of = path_of};
}

std::optional<IdJoin> join_ids_to_files(const Metas& metas, const JoinRequest& request,
                                        const OpenOptions& options) {
  if (request.folders.empty() || request.fields.empty()) return std::nullopt;
  std::vector<FilesByName> folders;
  folders.reserve(request.folders.size());
  const std::string table = options.root.empty() ? request.table.filename().native() : "";
  for (const std::filesystem::path& folder : request.folders) folders.emplace_back(folder, table, options);
  const std::vector<JoinScore> scores = scores_of(metas, request, folders, options);
  if (scores.empty()) return std::nullopt;
  const JoinScore& best = scores.front();
  for (const JoinScore& rival : scores) {
    const bool is_same_folder = rival.folder == best.folder;
    if (10 * rival.files < 9 * best.files || (is_same_folder && rival.pairing == best.pairing)) continue;
    const auto choice = [&](const JoinScore& score) {
      return is_same_folder ? option("path_field", request.fields.at(score.field))
                            : option("root", request.folders.at(score.folder).native());
    };
    options.observer.warn(
        spelled(fmt::format("{}: its rows fit the audio in two ways; choose one by {} or {}",
                            request.table.native(), choice(best), choice(rival))));
    return std::nullopt;
  }
  return IdJoin{request.fields.at(best.field), folders.at(best.folder)};
}

}  // namespace shardwave
