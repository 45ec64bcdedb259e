#include "shardwave/dataio/columns/pattern_columns.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <tuple>

#include "shardwave/dataio/arrays/array_file.h"
#include "shardwave/dataio/audio/audio_file.h"
#include "shardwave/dataio/columns/array_files.h"
#include "shardwave/dataio/columns/audio_files.h"
#include "shardwave/dataio/columns/name_pattern.h"
#include "shardwave/dataio/columns/text_files.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/sources/folder_listing.h"

namespace shardwave {
namespace {

bool is_text(const ByteSourcePtr& file) {
  try {
    read_whole_text(file);
    return true;
  } catch (const DataError&) {
    return false;
  }
}

/// The columns of files that are like `example`. Throws DataError if it is damaged or of no known kind.
std::vector<LazyColumn> columns_like(const ByteSourcePtr& example, const std::string& name,
                                     const RowFiles& files, const OpenOptions& options) {
  const std::string suffix = lower_case(std::filesystem::path(example->name()).extension().native());
  const bool named_as_array = suffix == ".npy" || suffix == ".npz" || suffix == ".pt" || suffix == ".pth";
  if (is_array_file(example->read_text(0, 64)))
    return array_columns(name, files, ArrayFile(example).arrays(), options);
  // Text under the name of audio or an array is what a failed download leaves.
  if (!named_as_array && !has_audio_suffix(example->name()) && is_text(example))
    return {{name, [files, options] { return open_text_files(files, options); }}};
  try {
    // Scanning long audio is slow, so a file whose name already says audio is left to the index.
    if (!has_audio_suffix(example->name()) || is_text(example)) scan_audio(example);
  } catch (const DataError&) {
    // The reader that the name points to knows the cause best.
    if (named_as_array) std::ignore = ArrayFile(example);
    if (suffix == ".txt") read_whole_text(example);
    throw;
  }
  return {{name, [files, options] { return open_audio_files(files, {}, options); }}};
}

/// Tries the first rows, and then an even sample of all, for a file that tells the kind.
std::vector<LazyColumn> columns_by_content(const std::string& name, const RowFiles& files,
                                           const OpenOptions& options) {
  constexpr std::uint64_t kTries = 256;
  const std::uint64_t rows = files.metas->rows();
  std::optional<DataError> first_fault;
  for (std::uint64_t i = 0; i < std::min(rows, 2 * kTries); ++i) {
    const std::uint64_t row = i < kTries || rows <= 2 * kTries ? i : (i - kTries + 1) * (rows - 1) / kTries;
    try {
      return naming_row(row, [&] {
        const std::string path = files.base / files.file_of(row).path;
        if (path.find('\0') != std::string::npos || !stamp_of(path)) {
          throw DataError({.file = path}, "does not exist",
                          "fix the pattern, or name the folder that it starts in with --root");
        }
        return columns_like(open_file(path), name, files, options);
      });
    } catch (const DataError& fault) {
      if (!first_fault) first_fault = fault;
    }
  }
  if (first_fault) throw DataError(*first_fault);
  return array_columns(name, files, {}, options);
}

/// Files that go by number belong to other rows once a line is deleted, and only their count shows it.
void warn_of_surplus(const NamePattern& pattern, const FilePattern& files, const Observer& observer) {
  const std::string surplus = files.base / pattern.file_of(*files.metas, files.metas->rows());
  if (!stamp_of(surplus)) return;
  observer.warn(fmt::format("{} exists, but the {} rows count from 0; check that rows and files still match",
                            surplus, files.metas->rows()));
}

}  // namespace

std::vector<LazyColumn> pattern_columns(const FilePattern& files, const OpenOptions& options) {
  const NamePattern pattern(files.pattern);
  pattern.check_fields(*files.metas);
  if (pattern.counts_rows()) warn_of_surplus(pattern, files, options.observer);
  // The key leaves the member out, so that the members of one file share an index and a place in the cache.
  const RowFiles row_files{.source = files.source,
                           .key = fmt::format("pattern {} {}", options.split, pattern.file_part()),
                           .base = files.base,
                           .metas = files.metas,
                           .file_of = [pattern, metas = files.metas](std::uint64_t row) {
                             return FileRef{.path = pattern.file_of(*metas, row)};
                           }};
  if (pattern.member().empty()) return columns_by_content(files.column, row_files, options);
  return {{files.column, [row_files, member = pattern.member(), options] {
             return open_array_files(row_files, member, options);
           }}};
}

}  // namespace shardwave
