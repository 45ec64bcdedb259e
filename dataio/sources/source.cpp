#include "shardwave/dataio/sources/source.h"

#include <fmt/core.h>

#include <filesystem>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/sources/kinds.h"

namespace shardwave {
namespace {

Candidate look_at(const std::string& path) {
  if (path.empty()) throw UsageError({}, "the source is empty", "name a folder, a manifest or an audio file");
  if (!stamp_of(path)) return {.path = path};
  if (std::filesystem::is_directory(path)) return {.path = path, .kind = Candidate::Kind::kFolder};
  return {.path = path, .kind = Candidate::Kind::kFile, .head = open_file(path)->read_text(0, 4096)};
}

void refuse_idle_options(const std::string& path, const OptionsTaken& takes, const OpenOptions& options) {
  const auto refuse = [&](bool given, const char* name) {
    if (given)
      throw UsageError({.file = path}, fmt::format("{} does not apply to this source", name), "leave it out");
  };
  const FieldNames& fields = options.fields;
  refuse(!takes.root && options.files.empty() && !options.root.empty(), "--root");
  refuse(!takes.fields && !(fields.path + fields.offset + fields.duration + fields.end + fields.text).empty(),
         "a field's name");
  refuse(!takes.metas && !options.metas.empty(), "--metas");
  refuse(!takes.hdf5 && !options.dataset_key.empty(), "--dataset-key");
  refuse(!takes.hdf5 && options.channels_last, "--channels-last");
  refuse(!takes.hdf5 && options.max_samples.has_value(), "--max-samples");
}

}  // namespace

FileLayout layout_of_file(const std::string& path, const std::string& name, Json column,
                          const std::string& metas, const OpenOptions& options) {
  const std::filesystem::path file = std::filesystem::absolute(path);
  column["path"] = file.filename();
  Json description{{"columns", {{name, std::move(column)}}}};
  if (!metas.empty())
    description["metas"] = std::filesystem::absolute(metas).lexically_relative(file.parent_path());
  if (!options.fields.text.empty()) description["text_field"] = options.fields.text;
  return {.description = to_text(description), .folder = file.parent_path()};
}

Source recognise_source(const std::string& source, const OpenOptions& options) {
  const Candidate candidate = look_at(source);
  for (const auto recognise : {recognise_described, recognise_hdf5, recognise_npy, recognise_tars,
                               recognise_manifest, recognise_audio}) {
    if (std::optional<Source> recognised = recognise(candidate, options)) {
      refuse_idle_options(source, recognised->takes, options);
      return std::move(*recognised);
    }
  }
  throw IoError({.file = source}, "no such file or folder", "check the path");
}

}  // namespace shardwave
