#include "shardwave/cli/terminal/common_arguments.h"

#include <fmt/core.h>

#include "shardwave/inspect/report/report.h"

namespace shardwave::cli {
namespace {

void add_file_column(OpenOptions& options, const std::string& given) {
  const std::size_t sign = given.find('=');
  if (sign == 0 || sign == std::string::npos || sign + 1 == given.size()) {
    throw UsageError({}, fmt::format("--files cannot be '{}'", given), "write it like codes=tokens/{id}.npy");
  }
  if (!options.files.emplace(given.substr(0, sign), given.substr(sign + 1)).second) {
    throw UsageError({}, fmt::format("--files names '{}' twice", given.substr(0, sign)),
                     "give each column its own name");
  }
}

}  // namespace

void SourceArguments::declare(Arguments& arguments, const std::string& split_default) {
  arguments.text("SRC", "", "A folder, audio file, manifest, HDF5 file, tars, dataset.json or URL", path);
  if (!split_default.empty())
    arguments.text("--split", "NAME", fmt::format("The split (default: {})", split_default), split);
  arguments.heading("Opening the source");
  arguments.text("--root", "DIR", "Where relative paths in a manifest start", options.root);
  arguments.text("--path-field", "NAME", "The manifest's field for the audio file", options.fields.path);
  arguments.text("--offset-field", "NAME", "The field for the start in seconds", options.fields.offset);
  arguments.text("--duration-field", "NAME", "The field for the length in seconds", options.fields.duration);
  arguments.text("--end-field", "NAME", "Or the one for the end", options.fields.end);
  arguments.text("--time-unit", "UNIT", "s, ms or samples, for times whose names do not say",
                 options.time_unit);
  arguments.text("--text-field", "NAME", "The field for the transcript or caption", options.fields.text);
  arguments.add_repeatable("--files", "COLUMN=PATTERN",
                           "Add a column with a file per row, as codes=tokens/{id}.npy",
                           [this](const std::string& given) { add_file_column(options, given); });
  arguments.add("--select-channels", "A,B", "Take only these channels, counted from 0, before any mixing",
                [this](const std::string& list) {
                  for (const std::string& number : comma_separated(list))
                    Arguments::parse("--select-channels", number, options.select_channels.emplace_back());
                });
  arguments.text("--metas", "FILE", "The manifest that goes with tars or an HDF5 file", options.metas);
  arguments.text("--dataset-key", "KEY", "The array in an HDF5 file", options.dataset_key);
  arguments.flag("--channels-last", "HDF5 waveforms are (rows, frames, channels)", options.channels_last);
  arguments.number("--max-samples", "N", "Use only the first N rows of an HDF5 file", options.max_samples);
  arguments.flag("--old-reading", "Give the rows that shardwave 0.1.0 gave", options.old_reading);
  arguments.heading("Options");
}

Dataset SourceArguments::open() const {
  OpenOptions chosen = options;
  chosen.split = split.value_or(options.split);
  return Dataset(path, chosen);
}

void SourceArguments::protect_in(OutputGuard& guard) const {
  OpenOptions chosen = options;
  chosen.split = split.value_or(options.split);
  guard.protect(path, chosen);
}

void SourceArguments::warn_if_run() const {
  if (!holds_run(path)) return;
  options.observer.warn(fmt::format(
      "{} is a run, and only its samples are read here; `shardwave report` and `explain` tell of the run",
      path));
}

std::vector<std::string> comma_separated(std::string_view names) {
  std::vector<std::string> parts;
  while (true) {
    const std::size_t end = names.find(',');
    parts.emplace_back(names.substr(0, end));
    if (end == std::string_view::npos) return parts;
    names.remove_prefix(end + 1);
  }
}

void declare_columns(Arguments& arguments, std::vector<std::string>& columns) {
  arguments.add("--columns", "A,B", "Only these columns (default: all)",
                [&columns](const std::string& names) { columns = comma_separated(names); });
}

void declare_force(Arguments& arguments, bool& force) {
  arguments.flag("--force", "Replace files that shardwave did not write, but never a source or an input",
                 force);
}

void declare_audio_target(Arguments& arguments, AudioTarget& target) {
  arguments.number("--sample-rate", "HZ", "Resample to this rate", target.sample_rate);
  arguments.number("--channels", "N", "Mix to so many channels", target.channels);
  arguments.add("--resampler", "KIND", "auto (default) or libsamplerate",
                [&target](const std::string& name) { target.resampler = parse_resampler_kind(name); });
}

}  // namespace shardwave::cli
