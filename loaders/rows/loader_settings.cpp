#include "shardwave/loaders/rows/loader_settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "shardwave/dataio/content.h"
#include "shardwave/dataio/core/lazy.h"
#include "shardwave/dataio/index/revisions.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/dataio/transcript.h"
#include "shardwave/loaders/options/data_spec.h"
#include "shardwave/sharder/launchers/lone_share.h"

namespace shardwave {
namespace {

Share staged_node_of(const std::vector<LoaderSource>& mixture, const LoaderOptions& options,
                     const Ranks& ranks) {
  const auto staged = std::ranges::find_if(mixture, [](const LoaderSource& source) {
    return source.dataset.share().value_or(NodeShare{}).nodes > 1;
  });
  if (staged == mixture.end() || ranks.world_size == 1) return {};
  const NodeShare share = staged->dataset.share().value_or(NodeShare{});
  const Place place{.file = staged->dataset.source()};
  const std::string finding = fmt::format("is the share of node {} of {}", share.node_rank, share.nodes);
  if (mixture.size() > 1 || !staged->where.empty() || !options.where.empty() || !options.exclude.empty() ||
      options.min_seconds || options.max_seconds || options.by_duration || !options.balance.empty() ||
      !options.global_batch_size) {
    throw UsageError(place,
                     finding + ", and mixtures, filters and durations need all nodes to see the same rows",
                     "read the whole dataset through a " + option("cache_dir"));
  }
  if (ranks.world_size % share.nodes != 0 || *options.global_batch_size % share.nodes != 0) {
    throw UsageError(place,
                     fmt::format("{}, which cannot divide {} ranks and a batch of {} evenly", finding,
                                 ranks.world_size, *options.global_batch_size),
                     "make both a multiple of the nodes, or stage anew");
  }
  if (const int node = ranks.rank / (ranks.world_size / share.nodes); node != share.node_rank) {
    throw UsageError(
        place,
        fmt::format("{}, but rank {} of {} belongs to node {}", finding, ranks.rank, ranks.world_size, node),
        "stage it anew in this job");
  }
  return {share.node_rank, share.nodes};
}

void check_unreadable(const OpenSource& source, const LoaderOptions& options) {
  const RowSet& unreadable = source.kept.unreadable();
  if (unreadable.size() == 0) return;
  if (options.on_bad_row == OnBadRow::kFail) throw source.fault_of(unreadable[0]);
  const bool are_all =
      source.kept.rows().size() == (source.kept.leaves_out_unreadable() ? 0 : unreadable.size());
  if (!are_all && std::cmp_less_equal(unreadable.size(), options.bad_row_budget)) return;
  const DataError first = source.fault_of(unreadable[0]);
  throw DataError(first.place(),
                  are_all ? fmt::format("{}, and no other row can be read either", first.finding())
                          : fmt::format("{}, one of {} bad rows with a {} of {}", first.finding(),
                                        unreadable.size(), option("bad_row_budget"), options.bad_row_budget),
                  first.remedy());
}

std::uint64_t content_of_all(const Dataset& dataset, const std::vector<std::string>& columns,
                             const Observer& observer) {
  std::uint64_t sum = 0;
  for (const std::string& name : columns) sum += checksum(name, listed_content_of(dataset, name, observer));
  return sum;
}

OpenSource open_source(const LoaderSource& source, const ListedRows& excluded, const LoaderOptions& options) {
  const std::vector<UsedColumn> columns = used_columns(source.dataset, options);
  const std::string transcript = transcript_among(source.dataset, columns, options);
  const bool needs_longest = !transcript.empty() && (options.seconds || options.frames);
  OpenSource opened{source.dataset, columns, transcript,
                    KeptRows(source, columns, excluded, options, needs_longest)};
  // A transform is then given the row's words, whether the batch has them or not.
  if (transcript.empty() && !options.seconds && !options.frames && TransformChain(options).reads_fields())
    opened.transcript = "text";
  for (const UsedColumn& column : columns) {
    opened.stored_bytes += column.stored->stored_bytes();
    opened.identity += checksum(column.name, column.stored->listed_identity());
  }
  check_unreadable(opened, options);
  opened.url = url_at_commit(source.dataset.source());
  opened.content = [kept = std::make_shared<Lazy<std::uint64_t>>(), dataset = source.dataset,
                    names = options.columns, observer = options.observer] {
    return kept->get([&] { return content_of_all(dataset, names, observer); });
  };
  if (!is_url(source.dataset.source()) && opened.is_scanned()) opened.content();
  return opened;
}

/// A transcript that `whole_columns` names is delivered, be it a column or a field.
void add_whole_transcripts(const Dataset& dataset, LoaderOptions& options) {
  for (const std::string& name : options.whole_columns) {
    if (names_a_transcript(name) && std::ranges::count(dataset.column_names(), name) == 0 &&
        std::ranges::count(options.text_fields, name) == 0 && find_field(dataset.metas(), name))
      options.text_fields.push_back(name);
  }
}

Weights weights_of(const std::vector<LoaderSource>& mixture, const LoaderOptions& options) {
  const bool has_none =
      std::ranges::none_of(mixture, [](const LoaderSource& source) { return source.weight.has_value(); });
  if (has_none && mixture.size() > 1 && !options.evaluate) return {};
  std::vector<double> weights;
  weights.reserve(mixture.size());
  for (const LoaderSource& source : mixture) weights.push_back(source.weight.value_or(1));
  Weights whole = whole_weights(weights);
  if (options.evaluate && std::ranges::max(whole) != std::ranges::min(whole))
    throw UsageError({}, "an evaluation visits each row once, whatever the weights", "leave them out");
  return whole;
}

Weights weights_by_hours(const std::vector<LoaderSource>& mixture, const LoaderSettings& settings) {
  std::vector<double> weights;
  for (std::size_t i = 0; i < mixture.size(); ++i) {
    if (mixture[i].weight)
      throw UsageError({}, fmt::format("both {} and weights are set", option("weight_power")),
                       "leave one out");
    weights.push_back(std::pow(seconds_in(settings.sources[i].kept.total_duration()),
                               settings.options.weight_power.value()));
  }
  return rounded_weights(weights);
}

/// Only its audio is read, and of the loader's options only those for bad rows hold for it.
OpenSource open_partner_source(const SourceSpec& spec, const LoaderOptions& loader) {
  const LoaderSource source = open_source(spec, loader.observer);
  const Dataset& dataset = source.dataset;
  const std::vector<std::string> names = dataset.column_names();
  const bool has_waveforms =
      std::ranges::count(names, "audio") == 0 && std::ranges::count(names, "waveform") > 0;
  LoaderOptions options{.columns = {has_waveforms ? "waveform" : "audio"},
                        .channels = 1,
                        .storage = loader.storage,
                        .observer = loader.observer,
                        .on_bad_row = loader.on_bad_row,
                        .bad_row_budget = loader.bad_row_budget};
  if (dataset.share().value_or(NodeShare{}).nodes > 1)
    throw UsageError({.file = dataset.source()}, "is one node's share, but any slot may draw any of its rows",
                     "name the whole dataset");
  OpenSource opened = open_source(source, {}, options);
  if (!opened.columns[0].audio) dataset.audio(options.columns[0]);  // Says that it is none.
  return opened;
}

ExampleForm example_form_of(const OpenSource& source, const LoaderOptions& options) {
  ExampleForm form{.arrays = options.number_fields};
  std::ranges::copy(options.class_fields, std::back_inserter(form.arrays));
  for (const UsedColumn& column : source.columns) {
    if (column.text == nullptr) (column.audio ? form.audio : form.arrays).push_back(column.name);
  }
  form.stored_audio = form.audio;
  form.stored_arrays = form.arrays;
  return form;
}

Balance balance_of(const LoaderSettings& settings) {
  const LoaderOptions& options = settings.options;
  Balance balance;
  for (const OpenSource& source : settings.sources) {
    balance.counts.add(source.dataset, &source.kept, options.balance, options);
    balance.rows += source.kept.rows().size();
  }
  balance.counts.check(settings.sources[0].dataset, options.balance, options);
  balance.classes = balance.counts.rows_with.size() + (balance.counts.unlabelled > 0 ? 1 : 0);
  if (options.classes.contains(options.balance)) balance.join_spellings(settings.classes.at(options.balance));
  return balance;
}

}  // namespace

bool OpenSource::is_scanned() const {
  return std::ranges::all_of(columns, [](const UsedColumn& column) { return column.stored->is_scanned(); });
}

DataError OpenSource::fault_of(std::uint64_t row) const {
  try {
    naming_row(row, [&] {
      for (const UsedColumn& column : columns) {
        column.stored->check_row(row);
        if (column.audio) column.audio->format(row);
        if (column.arrays != nullptr) column.arrays->shape(row, local_storage());
      }
    });
  } catch (const DataError& fault) {
    return fault;
  }
  return {{.file = dataset.source(), .row = row},
          "could not be read when it was indexed",
          "run `shardwave index` on the dataset"};
}

const OpenSource& LoaderSettings::source(std::size_t index) const {
  if (index < sources.size()) return sources[index];
  if (index - sources.size() < partner_sources.size()) return partner_sources[index - sources.size()];
  throw UsageError({}, fmt::format("there is no source {} among {}", index, sources.size()),
                   "they count from 0");
}

std::vector<const OpenSource*> LoaderSettings::all_sources() const {
  std::vector<const OpenSource*> all(sources.size() + partner_sources.size());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = &source(i);
  return all;
}

LoaderSettings resolve_settings(const std::vector<LoaderSource>& mixture, const LoaderOptions& given) {
  if (mixture.empty()) throw UsageError({}, "the mixture has no sources", "name one at least");
  LoaderSettings settings{.options = checked(given)};
  LoaderOptions& options = settings.options;
  settings.ranks = {options.rank.value_or(0), options.world_size.value_or(1),
                    ranks_on_this_node(options.world_size.value_or(1))};
  if (!given.world_size && settings.ranks.world_size == 1) {
    for (const LoaderSource& source : mixture) refuse_lone_share(source.dataset);
  }
  settings.node = staged_node_of(mixture, options, settings.ranks);
  if (!options.threads) options.threads = cpus_per_rank(settings.ranks);
  if (!options.sample_rate) options.sample_rate = settings.transforms.sample_rate();
  add_whole_transcripts(mixture[0].dataset, options);
  options.columns = column_names_for(mixture[0].dataset, options);

  settings.weights = weights_of(mixture, options);
  std::vector<Dataset> datasets;
  std::ranges::transform(mixture, std::back_inserter(datasets), &LoaderSource::dataset);
  const std::vector<ListedRows> excluded = listed_rows(options.exclude, datasets, options.observer);
  for (std::size_t i = 0; i < mixture.size(); ++i)
    settings.sources.push_back(open_source(mixture[i], excluded[i], options));
  if (const std::optional<NodeShare>& share = datasets[0].share(); share && settings.node.count > 1)
    settings.sources[0].identity = share->identity;
  if (options.weight_power) settings.weights = weights_by_hours(mixture, settings);

  for (const std::string& field : options.class_fields)
    settings.classes.try_emplace(field, mixture, field, options);
  if (!options.balance.empty()) settings.balance = balance_of(settings);
  settings.transforms.fit(example_form_of(settings.sources[0], options), mixture.size());
  for (const SourceSpec& spec : settings.transforms.partner_sources())
    settings.partner_sources.push_back(open_partner_source(spec, options));
  return settings;
}

}  // namespace shardwave
