#include "shardwave/inspect/explain/explain.h"

#include <fmt/core.h>

#include <cmath>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/row_list.h"
#include "shardwave/inspect/explain/saved_transforms.h"
#include "shardwave/loaders/fetch/demand.h"
#include "shardwave/loaders/plan/step_plan.h"
#include "shardwave/loaders/state/loader_state.h"

namespace shardwave {
namespace {

/// Learns which file a column would open, and opens nothing.
class FileFinder : public Storage {
 public:
  ByteSourcePtr open(const Cell& cell) const override { throw IoError({.file = cell.file}, "", ""); }
};

std::string file_of(const OpenSource& source, std::uint64_t row) {
  try {
    for (const UsedColumn& column : source.columns) {
      if (column.text == nullptr) column.stored->will_read(row, FileFinder());
    }
  } catch (const Error& found) {
    return valid_utf8(found.place().file);
  }
  return valid_utf8(source.dataset.source());
}

std::optional<BatchForm> form_of(const LoaderSettings& settings) {
  const LoaderOptions& options = settings.options;
  try {
    return batch_form_of(settings);
  } catch (const UsageError&) {
    // The rows follow without a length of crop, or a sample rate, though no loader would start.
    if (options.seconds || options.frames || settings.has_buckets()) throw;
    return std::nullopt;
  }
}

Json start_of(const PlannedCrop& crop) { return std::isnan(crop.start_s) ? Json() : Json(crop.start_s); }

Json partners_of(const PlannedCrop& crop, const LoaderSettings& settings) {
  Json list = Json::array();
  for (const PlannedCrop& partner : crop.partners) {
    list.push_back({{"source", partner.source},
                    {"row", partner.row.value()},
                    {"start_s", start_of(partner)},
                    {"file", file_of(settings.source(partner.source), partner.row.value())}});
  }
  return list;
}

Json step_of(std::int64_t step, const LoaderSettings& settings, const Sampler& sampler,
             const BatchForm* form) {
  const std::vector<PlannedCrop> crops = planned_crops(settings, sampler, form, step);
  Json result{{"step", step}, {"epoch", sampler.schedule().epoch_of(step)}, {"skipped", crops.empty()}};
  for (const char* key : {"rows", "slots", "sources", "start_s", "files", "substitutions"})
    result[key] = Json::array();
  for (const PlannedCrop& crop : crops) {
    result["rows"].push_back(crop.row ? static_cast<std::int64_t>(*crop.row) : -1);
    result["slots"].push_back(crop.slot);
    result["sources"].push_back(crop.source);
    result["start_s"].push_back(start_of(crop));
    result["files"].push_back(crop.row ? Json(file_of(settings.sources[crop.source], *crop.row)) : Json());
    if (settings.options.views) result["view_starts_s"].push_back(crop.view_starts_s);
    if (!settings.options.transforms.empty()) result["partners"].push_back(partners_of(crop, settings));
  }
  return result;
}

void add_substitutions(Json& step, const Substitutions::mapped_type& logged, const LoaderSettings& settings) {
  for (const auto& [key, line] : logged) {
    if (std::count(step["slots"].begin(), step["slots"].end(), key.first) == 0) continue;
    Json& entry = step["substitutions"].emplace_back(line);
    const OpenSource& source = settings.sources[line["source"].get<std::size_t>()];
    const Json& row = line["substitute"];
    const bool exists = row.is_number_unsigned() && row < source.dataset.rows();
    entry["substitute_file"] = exists ? Json(file_of(source, row)) : Json();
  }
}

/// The inverse of the ranks' division of a global batch.
void add_ranks(Json& step, std::int64_t world_size) {
  const auto size = static_cast<std::int64_t>(step["slots"].size());
  step["ranks"] = Json::array();
  for (std::int64_t slot = 0; slot < size; ++slot)
    step["ranks"].push_back((((slot + 1) * world_size) - 1) / size);
}

bool means_all_ranks(const JobDescription& job) {
  return !job.options.value("world_size", Json()).is_null() && job.options.value("rank", Json()).is_null();
}

bool is_sized_by_rank(const JobDescription& job) {
  return job.options.contains("batch_size") || job.options.contains("batch_seconds");
}

/// Catches what would give the rows of a job that never ran.
void check_ranks(const JobDescription& job, int nodes) {
  const Json ranks = job.options.value("world_size", Json());
  if (ranks.is_null() ? is_sized_by_rank(job) && nodes > 1 : nodes > ranks)
    throw UsageError({}, fmt::format("{} nodes need at least as many ranks", nodes),
                     fmt::format("set {} to the job's", option("world_size")));
  const Dataset& dataset = job.sources.front().dataset;
  const NodeShare share = dataset.share().value_or(NodeShare{});
  if (share.nodes == 1 || job.options.contains("rank")) return;
  throw UsageError(
      {.file = dataset.source()},
      fmt::format("is the share of node {} of {}, which has an order of its own", share.node_rank,
                  share.nodes),
      fmt::format("pass the job's {}, and a {} on that node", option("world_size"), option("rank")));
}

}  // namespace

Substitutions substitutions_in(const JobDescription& job, StepRange steps) {
  Substitutions found;
  if (job.bad_row_log.empty()) return found;
  std::vector<Dataset> datasets;
  datasets.reserve(job.sources.size());
  for (const LoaderSource& source : job.sources) datasets.push_back(source.dataset);
  for_each_listed_row(job.bad_row_log, datasets, false, [&](std::size_t source, const Json& entry) {
    const Json step = entry.value("step", Json());
    if (!step.is_number_integer() || !entry.value("slot", Json()).is_number_integer() || step < steps.first ||
        step >= steps.end)
      return;
    Json& kept = found[step][{entry["slot"].get<std::int64_t>(), entry["row"].get<std::uint64_t>()}];
    for (const char* key : {"slot", "row", "substitute", "file", "finding"})
      kept[key] = entry.value(key, Json());
    kept["source"] = source;
  });
  return found;
}

LoaderOptions loader_options_of(const JobDescription& job) {
  Json chosen = job.state.is_null() ? Json::object() : settings_in(job.state);
  // The state's own check then tells if they do not agree.
  if (is_sized_by_rank(job))
    chosen.update({{"global_batch_size", nullptr}, {"global_batch_seconds", nullptr}});
  chosen.update(job.options);
  LoaderOptions options = loader_options_from(chosen);
  options.rank = options.rank.value_or(0);
  options.world_size = options.world_size.value_or(1);
  options.on_bad_row = OnBadRow::kSubstitute;
  options.bad_row_budget = INT64_MAX;
  options.bad_row_log.clear();
  options.observer = job.observer;
  if (!job.transforms.empty()) options.transforms = job.transforms;
  if (options.transforms.empty()) options.transforms = transforms_in_state(job.state);
  if (!means_all_ranks(job)) return options;
  options = checked(options);  // Makes the batch's size global.
  options.world_size = 1;
  return options;
}

std::vector<LoaderSource> weighted_sources_of(const JobDescription& job) {
  std::vector<LoaderSource> sources = job.sources;
  const bool follow_hours = !job.state.is_null() && settings_in(job.state).contains("weight_power");
  const Weights weights = job.state.is_null() || follow_hours ? Weights() : first_weights_in(job.state);
  for (std::size_t i = 0; i < sources.size() && weights.size() == sources.size(); ++i)
    sources[i].weight = static_cast<double>(weights[i]);
  return sources;
}

Json explain(const JobDescription& job, StepRange steps, int nodes) {
  LoaderSettings settings = resolve_settings(weighted_sources_of(job), loader_options_of(job));
  check_ranks(job, nodes);
  for (const std::string& name : foreign_transforms(settings.options.transforms))
    job.observer.warn(fmt::format(
        "the state names a program's own transform '{}', whose partners and rejections are not listed",
        name));
  const std::optional<BatchForm> form = form_of(settings);
  const RestoredState order =
      job.state.is_null()
          ? RestoredState{.choices = fresh_choices(settings),
                          .changes = no_changes(settings.weights, settings.sources.size())}
          : from_state(job.state, settings, form.value_or(BatchForm{}).audio, {.new_data = job.new_data});
  const Sampler sampler(settings, order.choices, order.changes);
  const std::int64_t largest = order.choices.largest_bucket().size;
  if (nodes < 1 || nodes > largest)
    throw UsageError({}, fmt::format("a batch of {} cannot be divided among {} nodes", largest, nodes),
                     "choose from 1 up to its size");

  Json result{{"steps", Json::array()}, {"steps_per_epoch", sampler.schedule().steps_per_epoch()}};
  Substitutions substitutions = substitutions_in(job, steps);
  for (std::int64_t step = steps.first; step < steps.end; ++step) {
    Json& own = result["steps"].emplace_back(step_of(step, settings, sampler, form ? &*form : nullptr));
    add_substitutions(own, substitutions[step], settings);
    if (means_all_ranks(job)) add_ranks(own, job.options["world_size"]);
  }
  settings.ranks = {.world_size = nodes};
  const CacheSizes sizes = Demand(settings, form.value_or(BatchForm{}), sampler).sizes();
  result["cache"] = {{"nodes", nodes},
                     {"least_bytes", form ? Json(sizes.least) : Json()},
                     {"whole_share_bytes", sizes.whole_share}};
  return result;
}

}  // namespace shardwave
