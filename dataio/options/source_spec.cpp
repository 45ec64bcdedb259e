#include "shardwave/dataio/options/source_spec.h"

#include "shardwave/dataio/core/limits.h"

namespace shardwave {

OptionTable options_of(OpenOptions& options) {
  return {
      {options.split, "split", "The split. `all` joins all splits"},
      {options.root, "root", "Where the relative paths in a manifest start"},
      {options.fields.path, "path_field", "The manifest's field for the audio file"},
      {options.fields.offset, "offset_field", "The field for the time at which a row starts"},
      {options.fields.duration, "duration_field", "The field for a row's length"},
      {options.fields.end, "end_field", "The field for the time at which a row ends"},
      {options.time_unit, "time_unit", "`s`, `ms` or `samples`, for times whose names do not say"},
      {options.fields.text, "text_field", "The field for the transcript or caption"},
      {options.files, "files", "More columns with a file for each row, such as `codes=tokens/{id}.npy`"},
      {options.select_channels,
       "select_channels",
       "Take only these channels, counted from 0, before any mixing",
       {0, kMaxChannels - 1}},
      {options.metas, "metas", "The manifest that goes with tars, a zip, an HDF5 file or a `.npy` file"},
      {options.header, "header", "The names of the columns of a table that has no header, such as `id,text`"},
      {options.rows, "rows", "Where the rows are in nested JSON, such as `audios[].segments[]`"},
      {options.path_fields, "path_fields", "Fields from each file's path, such as `{speaker}/{video}/*`"},
      {options.row_per, "row_per", "What a row is: a `file`, or a `folder` whose files are its columns"},
      {options.subset, "subset", "The subset (config) of a Hugging Face dataset, such as a language"},
      {options.dataset_key, "dataset_key", "The array in an HDF5 file"},
      {options.channels_last, "channels_last", "HDF5 waveforms are stored as (rows, frames, channels)"},
      {options.max_samples, "max_samples", "Use only so many of an HDF5 file's rows, from the first on"},
      {options.old_reading, "old_reading", "Give the rows that shardwave 0.1.0 gave"},
      {options.recheck, "recheck", "Compare every file with the index, and not only a sample of them"},
      {options.index_beside, "index_beside", "Keep the index beside the source, for a team to share"},
  };
}

OptionTable given_options(OpenOptions& options) {
  OpenOptions defaults;
  return changed_options(options_of(options), to_json(options_of(defaults)));
}

OptionTable options_of(SourceSpec& spec) {
  return OptionTable{
             {spec.path, "source", "A folder, audio file, manifest, HDF5 file, tars, dataset.json or URL"},
             {spec.weight, "weight", "Its share of the draws, relative to the other sources", {.least = 0}},
             {spec.where, "where", "Conditions for this source alone", {.is_repeated = true}}} +
         options_of(spec.open);
}

Json to_json(SourceSpec spec) {
  SourceSpec defaults;
  Json object = to_json(changed_options(options_of(spec), to_json(options_of(defaults))));
  if (spec.open.description) object["description"] = *spec.open.description;
  return object;
}

SourceSpec source_spec_from(Json object) {
  SourceSpec spec;
  if (object.contains("description")) {
    spec.open.description = std::make_shared<const Json>(object["description"]);
    object.erase("description");
  }
  read_options(options_of(spec), object);
  return spec;
}

}  // namespace shardwave
