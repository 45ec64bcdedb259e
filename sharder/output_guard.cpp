#include "shardwave/sharder/output_guard.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/arrays/npy.h"
#include "shardwave/dataio/arrays/npy_writer.h"
#include "shardwave/dataio/audio/samples/wav_writer.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/sharder/source/source_state.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

std::string suffix_of_output(const stdfs::path& file) { return lower_case(file.extension().native()); }

/// numpy and the other writers spell their headers in other ways.
bool has_our_npy_header(const ByteSource& file) {
  try {
    const NpyHeader header = read_npy_header(file);
    return file.read_text(0, header.data_offset) == npy_header(header.dtype, header.shape);
  } catch (const DataError&) {
    return false;
  }
}

bool is_earlier_result(const stdfs::path& path, std::string_view signature) {
  const ByteSourcePtr file = open_file(path);
  const auto starts_with_mark = [&](std::string_view mark, std::uint64_t within = 512) {
    return file->read_text(0, within).find(mark) != std::string::npos;
  };
  const std::string suffix = suffix_of_output(path);
  if (file->size() == 0) return true;
  if (!signature.empty()) return starts_with_mark(signature, suffix == ".safetensors" ? 1U << 24U : 512);
  if (suffix == ".wav") return starts_with_mark(kWavSoftwareChunk);
  if (suffix == ".png") return starts_with_mark(kPngSoftwareText);
  if (suffix == ".npy") return has_our_npy_header(*file);
  const std::uint64_t size = kHdf5ResultMark.size();
  return suffix == ".h5" && file->size() >= size &&
         file->read_text(file->size() - size, size) == kHdf5ResultMark;
}

[[noreturn]] void refuse_input(const stdfs::path& file, const std::string& input) {
  throw UsageError({.file = file},
                   fmt::format("is or lies in the source or input {}, which is never modified", input),
                   "name another file");
}

}  // namespace

bool OutputGuard::Source::has(const stdfs::path& file) const {
  const FileStamp wanted = stamp_of(file).value();
  if (is_url(path) || (stamps && !stamps->contains(checksum(record_bytes(wanted))))) return false;
  stamps.emplace();
  bool found = false;
  const auto compare = [&](const std::string& own, const FileStamp& stamp) {
    stamps->insert(checksum(record_bytes(stamp)));
    std::error_code absent;
    found = found || (stamp.size == wanted.size && stdfs::equivalent(own, file, absent));
  };
  try {
    const Dataset first = open(split);
    for_each_file(first, compare);
    // Only a link leads out of a folder, which is not worth indexing its other splits.
    if (is_listed_folder(path) && !is_within(file, path)) return found;
    for (const std::string& name : first.splits()) {
      if (name != first.split()) for_each_file(open(name), compare);
    }
  } catch (const Error&) {
    return found;  // A model can be used after its data has gone.
  }
  return found;
}

void OutputGuard::protect(const stdfs::path& input) {
  if (!input.empty()) inputs_.push_back(input);
}

void OutputGuard::protect(const std::string& source, const std::string& split, OpenSplit open) {
  sources_.push_back({source, split, std::move(open)});
}

void OutputGuard::protect(const std::string& source, const OpenOptions& options) {
  protect(options.metas);
  protect(source, options.split, [source, options](const std::string& split) {
    const std::vector<std::string> splits = splits_of(source, options);
    OpenOptions own = options;
    own.split = std::ranges::count(splits, split) > 0 ? split : splits.front();
    return Dataset(source, own);
  });
}

void OutputGuard::check_folder(const stdfs::path& folder) const {
  require_writable_place(folder);
  for (const Source& source : sources_) {
    if (!is_listed_folder(source.path) || !is_within(folder, source.path)) continue;
    throw UsageError(
        {.file = folder},
        fmt::format("is or lies in the source {}, whose rows the new files would join", source.path),
        "name a place outside it");
  }
}

void OutputGuard::check(const stdfs::path& file, std::string_view signature) const {
  require_writable_place(file);
  if (!stamp_of(file)) return;
  if (!stdfs::is_regular_file(file))
    throw UsageError({.file = file}, "exists, and is not a file", "name another file");
  const bool is_ours = is_earlier_result(file, signature);
  for (const stdfs::path& input : inputs_) {
    if (is_within(file, input) && !(is_ours && stdfs::is_directory(input))) refuse_input(file, input);
  }
  for (const Source& source : sources_) {
    if (is_within(file, source.path) && !(is_ours && stdfs::is_directory(source.path)))
      refuse_input(file, source.path);
    if (source.has(file)) refuse_input(file, source.path);
  }
  if (is_ours || force_) return;
  throw UsageError({.file = file}, "exists, and is no earlier result of shardwave",
                   fmt::format("name another place, or pass {} to replace it", option("force", "true")));
}

}  // namespace shardwave
