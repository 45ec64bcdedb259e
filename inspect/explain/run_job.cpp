#include "shardwave/inspect/explain/run_job.h"

#include <fmt/core.h>

#include <set>

#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/io/text_stream.h"
#include "shardwave/loaders/options/data_spec.h"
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

/// A run of 0.1.0 has no data.json, but its config has the options of its one source and of its loader.
DataSpec data_in_config(const fs::path& file) {
  const Json config = parse_json(read_text_file(file), file);
  Json keys = config.value("data", Json::object());
  keys.update({{"seed", config.value(Json::json_pointer("/train/seed"), Json())},
               {"columns", keys.value("column", Json("audio"))},
               {"exclude", nullptr}});
  if (keys.value("max_samples", Json()) == 0) keys.erase("max_samples");
  if (!keys.value("npz_dir", Json()).is_null())
    keys.update({{"root", keys["npz_dir"]}, {"files", {{"*", "{row}.npz"}}}});
  DataSpec data{.sources = {{.open = {.old_reading = true}}}};
  for (const Option& row : without(options_of(data.sources[0]), {"where"}) + options_of(data.loader)) {
    if (!keys.value(row.id, Json()).is_null()) row.set(keys[row.id]);
  }
  return data;
}

/// The command's own options for opening win over the run's.
void move_sources(DataSpec& data, const fs::path& file, std::span<const std::string> moved,
                  OpenOptions opening) {
  if (data.sources.empty() || (!moved.empty() && moved.size() != data.sources.size())) {
    throw UsageError({.file = file}, "has " + counted(data.sources.size(), "source"),
                     fmt::format("give {} once for each, in their order", option("source")));
  }
  for (std::size_t i = 0; i < data.sources.size(); ++i) {
    auto& [path, open, where, weight] = data.sources[i];
    read_options(options_of(open), to_json(given_options(opening)));
    if (!moved.empty()) {
      path = moved[i];
    } else if (!is_url(path.native()) && !stamp_of(path) &&
               path.native().find_first_of("*?[{") == std::string::npos) {
      throw UsageError({.file = file}, fmt::format("its source '{}' is not found from here", path.native()),
                       "name the data with " + option("source"));
    }
  }
}

}  // namespace

Json read_loader_state(const fs::path& file) {
  const Json document = parse_json(read_text_file(file), file);
  // As our checkpoints, those of the transformers Trainer and those of accelerate hold it.
  Json state = document;
  for (const char* place : {"/state/loader", "/loader", "/0"}) {
    if (const Json::json_pointer inner(place); document.contains(inner)) state = document[inner];
  }
  if (document.is_array() && document.size() > 1)
    throw UsageError({.file = file}, "holds the states of several loaders",
                     "save the one that is meant as a file of its own");
  if (!state.is_object() || state.value("format", Json()) != kLoaderStateFormat)
    throw DataError({.file = file}, "holds no loader state", "save what state_dict() returns as JSON");
  return state;
}

JobDescription job_of_run(const fs::path& folder, std::span<const std::string> moved,
                          const OpenOptions& opening) {
  const bool has_spec = stamp_of(folder / kDataSpecName).has_value();
  const fs::path file = folder / (has_spec ? kDataSpecName : "config.json");
  DataSpec data =
      has_spec ? data_spec_from(parse_json(read_text_file(file), file), file) : data_in_config(file);
  move_sources(data, file, moved, opening);
  data.loader.observer = opening.observer;
  JobDescription job{.sources = open_sources(data),
                     .state = latest_state_in(folder / "checkpoints", opening.observer),
                     .observer = opening.observer};
  // The latest job may have begun with changes, such as new weights, that no checkpoint has yet.
  if (stamp_of(folder / "loader.json")) {
    Json begun = read_loader_state(folder / "loader.json");
    if (job.state.is_null() || begun["step"] >= job.state["step"]) job.state = std::move(begun);
  }
  for (const fs::path& log : {folder / "bad-rows.jsonl", data.loader.bad_row_log}) {
    if (!log.empty() && stamp_of(log)) job.bad_row_log = log;
  }
  // The state has the options that it records as the loader decided them. The cache was that of the run's
  // nodes.
  for (const Option& row : without(changed_options(options_of(data.loader), default_loader_options()),
                                   {"cache_dir", "cache_limit", "threads"})) {
    if (job.state.is_null() || row.effect == Effect::kNone) job.options[row.id] = row.get();
  }
  return job;
}

}  // namespace shardwave
