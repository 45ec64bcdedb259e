#include "shardwave/dataio/formats/source.h"

#include <fmt/core.h>

#include <filesystem>
#include <utility>

#include "shardwave/dataio/audio/glance.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/folder/foreign_formats.h"
#include "shardwave/dataio/formats/kinds.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/remote/objects.h"
#include "shardwave/dataio/remote/url.h"
#include "shardwave/dataio/table/description.h"
#include "shardwave/dataio/table/file_names.h"

namespace shardwave {
namespace {

Candidate look_at(const std::string& path) {
  if (path.empty()) throw UsageError({}, "the source is empty", "name a folder, a manifest or an audio file");
  if (is_folder_source(path)) return {.path = path, .kind = Candidate::Kind::kFolder};
  if ((is_url(path) && parse_url(path).path.empty()) || !stamp_of(path)) return {.path = path};
  return {.path = path, .kind = Candidate::Kind::kFile, .head = open_file(path)->read_text(0, 4096)};
}

bool holds_audio_or_arrays(const Candidate& file) {
  if (has_array_suffix(file.path) || file.head.starts_with("\x93NUMPY")) return true;
  try {
    return !is_url(file.path) && looks_like_audio(open_file(file.path));
  } catch (const DataError&) {
    return false;
  }
}

/// `may_be_table`: manifests have yet to be asked.
void refuse_foreign_format(const Candidate& file, bool may_be_table) {
  const std::optional<ForeignFormat> format = foreign_format_of(file.path, file.head);
  // A file that is named as audio is a row, however faulty.
  if (file.kind != Candidate::Kind::kFile || !format || (may_be_table && format->may_be_table) ||
      has_audio_suffix(file.path) || holds_audio_or_arrays(file)) {
    return;
  }
  throw DataError({.file = file.path}, fmt::format("is {}, which shardwave does not open", format->name),
                  std::string(format->remedy));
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
  if (!is_url(candidate.path)) throw IoError(place, "no such file or folder", "check the path");
  if (candidate.kind == Candidate::Kind::kMissing) {
    // For the store's reason, if it denies access.
    stamp_of(path_from(candidate.path, std::string(kDescriptionName)));
    throw IoError(place, "is no object, and has no dataset.json below it",
                  "check the URL; folders and patterns cannot be listed there, so upload what `shardwave "
                  "prepare` makes of them");
  }
  throw UsageError(place,
                   "is no dataset.json, trainer's config, .npy or HDF5 file, which are what a URL may name",
                   "run `shardwave prepare` on a local copy, and upload the result");
}

/// The other kinds list folders, or look for files in several places.
std::optional<Source> recognise_at_url(const Candidate& candidate, const OpenOptions& options) {
  if (candidate.kind == Candidate::Kind::kMissing) return std::nullopt;
  std::optional<Source> source = recognise_described(candidate, options);
  if (source || candidate.kind == Candidate::Kind::kFolder) return source;
  source = recognise_hdf5(candidate, options);
  return source ? source : recognise_npy(candidate, options);
}

/// A Kaldi table or a YAML file may pass for a manifest at first sight, and then fail as one.
template <class Work>
auto naming_format(const Candidate& file, const Work& work) {
  try {
    return work();
  } catch (const DataError& fault) {
    const std::optional<ForeignFormat> format = foreign_format_of(file.path, file.head);
    if (!format || format->is_any_text) throw;
    throw DataError(fault.place(),
                    fmt::format("is {}, and does not open as a table: {}", format->name, fault.finding()),
                    std::string(format->remedy));
  }
}

std::optional<Source> recognise_on_disk(const Candidate& candidate, const OpenOptions& options) {
  for (const auto recognise : {recognise_described, recognise_hdf5, recognise_npy, recognise_tars}) {
    if (std::optional<Source> source = recognise(candidate, options)) return source;
  }
  refuse_foreign_format(candidate, true);
  if (auto manifest = naming_format(candidate, [&] { return recognise_manifest(candidate, options); })) {
    manifest->open_split = [candidate, open = manifest->open_split] {
      return naming_format(candidate, open);
    };
    return manifest;
  }
  refuse_foreign_format(candidate, false);
  return recognise_audio(candidate, options);
}

void refuse_idle_options(const std::string& path, const OptionsTaken& takes, const OpenOptions& options) {
  const auto refuse = [&](bool given, const std::string& name) {
    if (given)
      throw UsageError({.file = path}, fmt::format("{} does not apply to this source", name), "leave it out");
  };
  const FieldNames& fields = options.fields;
  refuse(!takes.root && options.files.empty() && !options.root.empty(), option("root"));
  refuse(!takes.fields && !(fields.path + fields.offset + fields.duration + fields.end + fields.text).empty(),
         "a field's name");
  refuse(!takes.fields && !options.time_unit.empty(), option("time_unit"));
  refuse(!takes.metas && !options.metas.empty(), option("metas"));
  refuse(!takes.hdf5 && !options.dataset_key.empty(), option("dataset_key"));
  refuse(!takes.hdf5 && options.channels_last, option("channels_last"));
  refuse(!takes.hdf5 && options.max_samples.has_value(), option("max_samples"));
}

}  // namespace

FileLayout layout_of_file(const std::string& path, const std::string& name, Json column,
                          const std::string& metas, const OpenOptions& options) {
  const std::filesystem::path file = absolute_path(path);
  column["path"] = file_name_of(file);
  Json description{{"columns", {{name, std::move(column)}}}};
  if (!metas.empty()) {
    const std::filesystem::path whole = absolute_path(metas);
    description["metas"] =
        is_url(path) || is_url(metas) ? whole : whole.lexically_relative(file.parent_path());
  }
  if (!options.fields.text.empty()) description["text_field"] = options.fields.text;
  return {.description = to_text(description), .folder = file.parent_path()};
}

bool is_folder_source(const std::string& source) {
  if (std::error_code absent; !is_url(source)) return std::filesystem::is_directory(source, absent);
  // Web servers answer for a folder with a page, so the description is asked for first, where it may be one.
  const std::string suffix = lower_case(std::filesystem::path(parse_url(source).path).extension().native());
  const bool sounds_like_a_file =
      suffix == ".json" || suffix == ".npy" || suffix == ".h5" || suffix == ".hdf5";
  return !(sounds_like_a_file && is_offered(source)) &&
         is_offered(path_from(source, std::string(kDescriptionName)));
}

Source recognise_source(const std::string& source, const OpenOptions& options) {
  look_at_objects_anew();
  const Candidate candidate = look_at(source);
  if (!options.metas.empty() && !is_url(options.metas.native()))
    refuse_foreign_format(look_at(options.metas), true);
  std::optional<Source> recognised =
      (is_url(source) ? recognise_at_url : recognise_on_disk)(candidate, options);
  if (!recognised) throw_unrecognised(candidate);
  refuse_idle_options(source, recognised->takes, options);
  return std::move(*recognised);
}

}  // namespace shardwave
