#include "shardwave/dataio/formats/registry.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/folder/foreign_formats.h"
#include "shardwave/dataio/formats/zip/zip_sources.h"
#include "shardwave/dataio/index/opening.h"
#include "shardwave/dataio/index/revisions.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/options/source_spec.h"
#include "shardwave/dataio/remote/url_store.h"
#include "shardwave/dataio/table/description.h"

namespace shardwave {
namespace {

bool may_be_pattern(const std::string& path) {
  return path.find_first_of("*?[{(<") != std::string::npos || path.find("_OP_") != std::string::npos;
}

bool is_web_page(std::string_view head) {
  const std::string start = lower_case(trimmed(head).substr(0, 16));
  return start.starts_with("<!doctype html") || start.starts_with("<html");
}

Candidate look_at(const std::string& path, bool names_a_folder) {
  const FileStore& store = store_of(path);
  if (names_a_folder) return {.path = path, .kind = EntryKind::kFolder, .store = &store};
  // A bare bucket or host is no object, whatever it answers.
  const bool is_origin = store.is_remote() && std::ranges::count(store.absolute(path).native(), '/') == 2;
  if (is_origin || !(may_be_pattern(path) ? is_offered(path) : store.stamp(path).has_value()))
    return {.path = path, .store = &store};
  std::string head = store.open_file(path)->read_text(0, 4096);
  if (!store.can_list() && is_web_page(head)) {
    throw UsageError({.file = path}, "is a web page, and folders on a web server cannot be listed",
                     "name a manifest, a dataset.json or tars like shard-{000..127}.tar; a dataset on the "
                     "Hugging Face hub is hf://datasets/OWNER/NAME");
  }
  return {path, EntryKind::kFile, std::move(head), &store};
}

thread_local int shared_looks = 0;
thread_local bool has_looked = false;

/// A loader's sources, and the splits of each, share what was learnt of the stores.
void start_opening(const OpenOptions& options) {
  if (shared_looks > 0 && std::exchange(has_looked, true)) return;
  thread_local std::weak_ptr<Opening> latest;
  const std::shared_ptr<Opening> opening = Opening::current();
  if (opening && opening == latest.lock()) return;
  latest = opening;
  refresh_stores();
  // Those who check every file are `prepare`, `stage` and their like, which have ranks and restarts too.
  refresh_revisions(opening || options.recheck);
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
  if (!candidate.store->is_remote()) throw IoError(place, "no such file or folder", "check the path");
  if (candidate.kind == EntryKind::kFile) {
    throw UsageError(place,
                     "is of a kind that needs a listing of its folder, which a web server does not give",
                     "name it by s3:// or hf://, or copy it to a disk");
  }
  // These throw the store's reason, if it denies access or cannot list.
  candidate.store->stamp(candidate.store->join(candidate.path, kDescriptionName));
  if (candidate.store->visit(candidate.path, [](const FolderEntry& /*entry*/) { return false; }) ==
      std::errc::permission_denied)
    throw_unlistable(candidate.path);
  throw IoError(place, "no such file or folder", "check the URL");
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

OneLookAtStores::OneLookAtStores() {
  if (shared_looks++ == 0) has_looked = false;
}

OneLookAtStores::~OneLookAtStores() { --shared_looks; }

bool Recognised::takes(std::string_view option_id) const {
  return std::ranges::count(format->options, option_id) > 0 && std::ranges::count(declines, option_id) == 0;
}

Recognised recognise_source(const std::string& source, const OpenOptions& options, OpenParent open_parent) {
  if (source.empty())
    throw UsageError({}, "the source is empty", "name a folder, a manifest or an audio file");
  start_opening(options);
  warn_if_behind(source, options.observer);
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
  if (!store.is_remote()) return store.kind(source) == EntryKind::kFolder;
  if (options.description && !store.can_list()) return true;
  if (options.description) return store.kind(source) != EntryKind::kFile;
  // Web servers answer for a folder with a page, so the description is asked for first, where it may be one.
  const std::string suffix = lower_case(store.absolute(source).extension().native());
  const bool sounds_like_a_file =
      suffix == ".json" || suffix == ".npy" || suffix == ".h5" || suffix == ".hdf5";
  if (sounds_like_a_file && store.kind(source) == EntryKind::kFile) return false;
  // A bucket may let its objects be read but not listed.
  return is_offered(store.join(source, kDescriptionName)) ||
         (store.can_list() && store.kind(source) == EntryKind::kFolder);
}

}  // namespace shardwave
