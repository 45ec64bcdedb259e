#include "shardwave/dataio/formats/registry.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/folder/foreign_formats.h"
#include "shardwave/dataio/formats/zip/zip_sources.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/options/source_spec.h"
#include "shardwave/dataio/table/description.h"

namespace shardwave {
namespace {

Candidate look_at(const std::string& path, bool names_a_folder) {
  const FileStore& store = store_of(path);
  if (names_a_folder) return {.path = path, .kind = EntryKind::kFolder, .store = &store};
  // A bare bucket or host is no object, whatever it answers.
  const bool is_origin = store.is_remote() && std::ranges::count(store.absolute(path).native(), '/') == 2;
  if (is_origin || !store.stamp(path)) return {.path = path, .store = &store};
  return {path, EntryKind::kFile, store.open_file(path)->read_text(0, 4096), &store};
}

[[noreturn]] void throw_unrecognised(const Candidate& candidate) {
  const Place place{.file = candidate.path};
  refuse_foreign_format(candidate, false);
  if (const std::optional<ForeignFormat> format = foreign_format_of(candidate.path, "");
      format && !format->may_be_table && candidate.path.find_first_of("*?{") != std::string::npos) {
    throw DataError(place, fmt::format("each such file is {}, which shardwave does not open", format->name),
                    std::string(format->remedy));
  }
  if (has_lost_a_slash(candidate.path))
    throw UsageError(place, "has one slash where a URL has two", "pass a URL as a string, and not as a Path");
  if (candidate.store->can_list()) throw IoError(place, "no such file or folder", "check the path");
  if (candidate.kind == EntryKind::kMissing) {
    // These throw the store's reason: that it denies access, or else that it cannot list.
    candidate.store->stamp(candidate.store->join(candidate.path, kDescriptionName));
    candidate.store->list(candidate.path);
  }
  std::vector<std::string_view> names;
  for (const Format& format : all_formats()) {
    if (!format.needs_listing) names.push_back(format.name);
  }
  throw UsageError(place,
                   fmt::format("is no {} or {} file, which are what a URL may name",
                               fmt::join(names.begin(), names.end() - 1, ", "), names.back()),
                   "run `shardwave prepare` on a local copy, and upload the result");
}

/// Those that only some formats take, where this source does not.
void refuse_idle_options(const std::string& path, const Recognised& source, OpenOptions options) {
  // The patterns of `files` start there, with any source.
  if (!options.files.empty()) options.root.clear();
  // These tell how to read the metas, of any format that takes those.
  if (!options.metas.empty()) {
    options.header.clear();
    options.rows.clear();
  }
  const Json given = to_json(given_options(options));
  for (const Format& format : all_formats()) {
    for (const std::string_view id : format.options) {
      if (given.contains(id) && !source.takes(id))
        throw UsageError({.file = path}, option(id) + " does not apply to this source",
                         "leave it out, or in a mixture give it only to the sources that need it");
    }
  }
}

}  // namespace

bool Recognised::takes(std::string_view option_id) const {
  return std::ranges::count(format->options, option_id) > 0 && std::ranges::count(declines, option_id) == 0;
}

Recognised recognise_source(const std::string& source, const OpenOptions& options, OpenParent open_parent) {
  if (source.empty())
    throw UsageError({}, "the source is empty", "name a folder, a manifest or an audio file");
  refresh_stores();
  Candidate candidate = look_at(source, is_folder_source(source, options));
  candidate.open_parent = open_parent;
  if (!options.metas.empty() && !store_of(options.metas.native()).is_remote())
    refuse_foreign_format(look_at(options.metas, is_folder(options.metas)), true);
  for (const Format& format : all_formats()) {
    if (format.needs_listing && !candidate.store->can_list()) continue;
    // Only what no other format takes may be a folder of zips, or zips with a table.
    const bool is_last = &format == &all_formats().back();
    if (const auto other = is_last ? source_behind_zips(candidate, options) : std::nullopt) {
      Recognised recognised = recognise_source(other->path, other->open, open_parent);
      mark_as_behind_zips(recognised);
      return recognised;
    }
    if (std::optional<Source> found = format.recognise(candidate, options)) {
      Recognised recognised{std::move(*found), &format};
      refuse_idle_options(source, recognised, options);
      return recognised;
    }
  }
  throw_unrecognised(candidate);
}

bool is_folder_source(const std::string& source, const OpenOptions& options) {
  const FileStore& store = store_of(source);
  if (store.can_list()) return store.kind(source) == EntryKind::kFolder;
  if (options.description) return true;
  // Web servers answer for a folder with a page, so the description is asked for first, where it may be one.
  const std::string suffix = lower_case(store.absolute(source).extension().native());
  const bool sounds_like_a_file =
      suffix == ".json" || suffix == ".npy" || suffix == ".h5" || suffix == ".hdf5";
  return !(sounds_like_a_file && is_offered(source)) && is_offered(store.join(source, kDescriptionName));
}

}  // namespace shardwave
