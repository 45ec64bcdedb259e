#include "shardwave/inspect/explain/run_job.h"

#include <fmt/core.h>

#include <set>

#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/io/text_stream.h"
#include "shardwave/loaders/state/loader_state.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

/// Null if there is none. The job may be going on, and remove one at any time.
Json latest_state_in(const fs::path& checkpoints, const Observer& observer) {
  std::set<fs::path, std::greater<>> folders;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(checkpoints, missing)) {
    if (entry.path().filename().native().starts_with("step-")) folders.insert(entry.path());
  }
  for (const fs::path& folder : folders) {
    try {
      return read_loader_state(folder / "checkpoint.json");
    } catch (const Error& error) {
      observer.warn(fmt::format("{}: {}, so the checkpoint before it is used", to_string(error.place()),
                                error.finding()));
    }
  }
  return {};
}

Json setting(const Json& config, const std::string& path) {
  return config.contains(Json::json_pointer(path)) ? config[Json::json_pointer(path)] : Json();
}

std::string text_setting(const Json& config, const std::string& path) {
  const Json value = setting(config, path);
  return value.is_string() ? value.get<std::string>() : "";
}

OpenOptions opening_of(const Json& config, const OpenOptions& opening) {
  OpenOptions options = opening;
  if (options.root.empty()) options.root = text_setting(config, "/data/root");
  if (!text_setting(config, "/data/split").empty()) options.split = text_setting(config, "/data/split");
  if (options.dataset_key.empty()) options.dataset_key = text_setting(config, "/data/dataset_key");
  if (setting(config, "/data/channels_last") == true) options.channels_last = true;
  // A run of 0.1.0 lacks the key.
  if (setting(config, "/data/old_reading") != false) options.old_reading = true;
  for (const auto& [key, text] : {std::pair("path_field", &options.fields.path),
                                  {"offset_field", &options.fields.offset},
                                  {"duration_field", &options.fields.duration},
                                  {"end_field", &options.fields.end},
                                  {"time_unit", &options.time_unit}}) {
    if (text->empty()) *text = text_setting(config, fmt::format("/data/{}", key));
  }
  if (const Json channels = setting(config, "/data/select_channels");
      options.select_channels.empty() && channels.is_array())
    options.select_channels = channels.get<std::vector<int>>();
  if (!text_setting(config, "/data/npz_dir").empty()) {
    if (opening.root.empty()) options.root = text_setting(config, "/data/npz_dir");
    options.files.try_emplace("*", "{row}.npz");
  }
  // 0 stands for all rows.
  if (const Json most = setting(config, "/data/max_samples");
      !options.max_samples && most.is_number_unsigned() && most > 0)
    options.max_samples = most.get<std::uint64_t>();
  return options;
}

}  // namespace

Json read_loader_state(const fs::path& file) {
  const Json document = parse_json(read_text_file(file), file);
  const Json::json_pointer in_checkpoint("/state/loader");
  const Json& state = document.contains(in_checkpoint) ? document[in_checkpoint] : document;
  if (!state.is_object() || state.value("format", Json()) != kLoaderStateFormat)
    throw DataError({.file = file}, "holds no loader state", "save what state_dict() returns as JSON");
  return state;
}

JobDescription job_of_run(const fs::path& folder, const std::string& source, const OpenOptions& opening) {
  const fs::path file = folder / "config.json";
  const Json config = parse_json(read_text_file(file), file);
  const std::string data = source.empty() ? text_setting(config, "/data/source") : source;
  if (data.empty())
    throw DataError({.file = file}, "has no data.source", "name the data with " + option("source"));
  if (source.empty() && !is_url(data) && !stamp_of(data) && data.find_first_of("*?[{") == std::string::npos)
    throw UsageError({.file = file}, fmt::format("its data.source, {}, is not found from here", data),
                     "name the data with " + option("source"));

  JobDescription job{.sources = {{Dataset(data, opening_of(config, opening))}},
                     .state = latest_state_in(folder / "checkpoints", opening.observer),
                     .observer = opening.observer};
  if (stamp_of(folder / "bad-rows.jsonl")) job.bad_row_log = folder / "bad-rows.jsonl";
  if (job.state.is_null() && stamp_of(folder / "loader.json"))
    job.state = read_loader_state(folder / "loader.json");
  // A state holds only a checksum of what the filters kept.
  for (const char* key : {"where", "min_seconds", "max_seconds"}) {
    if (const Json filter = setting(config, fmt::format("/data/{}", key)); !filter.is_null())
      job.options[key] = filter;
  }
  if (!job.state.is_null()) return job;
  const std::string column = text_setting(config, "/data/column");
  job.options["columns"] = column.empty() ? "audio" : column;
  job.options["seed"] = setting(config, "/train/seed");
  for (const char* key : {"global_batch_size", "seconds", "sample_rate", "channels", "crops_per_row"})
    job.options[key] = setting(config, fmt::format("/data/{}", key));
  return job;
}

}  // namespace shardwave
