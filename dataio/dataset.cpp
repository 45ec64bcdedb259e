#include "shardwave/dataio/dataset.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "shardwave/dataio/columns/name_pattern.h"
#include "shardwave/dataio/columns/pattern_columns.h"
#include "shardwave/dataio/columns/selected_channels.h"
#include "shardwave/dataio/content.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/tbb_use.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/registry.h"
#include "shardwave/dataio/index/opening.h"
#include "shardwave/dataio/labels/added_fields.h"
#include "shardwave/dataio/labels/path_fields.h"

namespace shardwave {
namespace {

/// Files that are named after added fields must be listed again when those change.
std::shared_ptr<const Metas> metas_for_patterns(const Table& table, const OpenOptions& options) {
  const Metas& own = without_added_fields(*table.metas);
  try {
    for (const auto& column : options.files) NamePattern(column.second).check_fields(own);
  } catch (const UsageError&) {
    return identified_with_added(table.metas);
  }
  // A field from the path may take the place of one of the row's own.
  return options.path_fields.empty() ? std::shared_ptr<const Metas>(table.metas, &own)
                                     : identified_with_added(table.metas);
}

void add_pattern_columns(Table& table, const std::filesystem::path& source, bool has_own_times,
                         const OpenOptions& options) {
  if (options.files.empty()) return;
  const std::filesystem::path whole = absolute_path(source);
  const std::filesystem::path beside = is_folder_source(whole, options) ? whole : whole.parent_path();
  FilePatterns files{.source = whole,
                     .base = options.root.empty() ? beside : absolute_path(options.root),
                     .metas = metas_for_patterns(table, options),
                     .mixture = share_mixture(table.columns),
                     .times = time_reading_of(options),
                     .has_own_times = has_own_times};
  for (auto& [name, columns] : pattern_columns(files, options.files, options)) {
    for (LazyColumn& column : columns) {
      if (std::ranges::find(table.columns, column.name, &LazyColumn::name) != table.columns.end()) {
        throw UsageError({.file = source}, fmt::format("already has a column '{}'", column.name),
                         "give the files another name");
      }
      table.columns.push_back(std::move(column));
    }
  }
}

/// A source's only split is also all of them. Some formats can join theirs.
std::string split_to_open(const std::string& source, const Recognised& recognised,
                          const OpenOptions& options) {
  if (std::ranges::count(recognised.splits, options.split) > 0) return options.split;
  if (options.split == "all" && recognised.splits.size() == 1) return recognised.splits.front();
  if (options.split == "all" && recognised.format->joins_splits) return options.split;
  throw UsageError({.file = source}, fmt::format("has no split '{}'", options.split),
                   suggest(options.split, recognised.splits));
}

Parent open_as_parent(const std::string& source, const OpenOptions& options) {
  const auto dataset = std::make_shared<const Dataset>(source, options);
  Table table{.metas = {dataset, &dataset->metas()},
              .group_field = dataset->group_field(),
              .share = dataset->share(),
              .traits = dataset->traits()};
  for (const std::string& name : dataset->column_names())
    table.columns.push_back(
        {name, [=] { return std::shared_ptr<const Column>(dataset, &dataset->column(name)); }});
  return {source, std::move(table),
          [=](const Section& record) { return find_changed_column(record, *dataset, options.observer); }};
}

template <class Kind>
const Kind& required(const Kind* column, const std::string& source, std::string_view name, const char* kind) {
  if (column != nullptr) return *column;
  throw UsageError({.file = source}, fmt::format("the column '{}' is not {}", name, kind), "choose another");
}

}  // namespace

struct Dataset::State {
  std::string source;
  std::string split;
  std::vector<std::string> splits;
  OpenOptions options;
  Table table;
  /// If not, a column is checked as a loader checks only where a loader is the first to want it.
  bool is_for_loader = false;
  std::mutex mutex;
  std::shared_ptr<SourceWatch> watch;
  std::map<std::string, std::shared_ptr<const Column>> opened;
};

Dataset::Dataset(const std::string& source, const OpenOptions& options) : state_(std::make_shared<State>()) {
  time_unit_named(options.time_unit);
  state_->watch = SourceWatch::for_new_source();
  state_->is_for_loader = state_->watch != nullptr;
  const Opening::Scope scope(state_->watch);
  Recognised recognised = recognise_source(source, options, open_as_parent);
  OpenOptions own = options;
  own.split = split_to_open(source, recognised, options);
  if (own.split != options.split) recognised = recognise_source(source, own, open_as_parent);
  state_->source = source;
  state_->split = own.split;
  state_->options = own;
  state_->splits = recognised.splits;
  state_->table = recognised.open_split();
  state_->table.traits.joins_splits = recognised.format->joins_splits;
  add_path_fields(state_->table, source, own);
  add_pattern_columns(state_->table, source, recognised.takes("offset_field"), own);
  select_channels(state_->table, options.select_channels, source);
}

const std::string& Dataset::source() const { return state_->source; }

const std::string& Dataset::format() const { return state_->table.format; }

const std::string& Dataset::split() const { return state_->split; }

const std::vector<std::string>& Dataset::splits() const { return state_->splits; }

Dataset Dataset::other_split(const std::string& name) const {
  OpenOptions options = state_->options;
  options.split = name;
  return Dataset(source(), options);
}

std::uint64_t Dataset::rows() const { return metas().rows(); }

const Metas& Dataset::metas() const { return *state_->table.metas; }

const std::string& Dataset::group_field() const { return state_->table.group_field; }

bool Dataset::has_old_reading() const { return state_->options.old_reading; }

std::string Dataset::old_rows_option() const {
  // Whoever finds that rows have changed has opened the columns, and only their files show some changes.
  const std::scoped_lock lock(state_->mutex);
  const bool is_reread = std::ranges::any_of(
      state_->opened, [](const auto& entry) { return entry.second && entry.second->is_reread(); });
  return is_reread ? option("old_reading", "true") : state_->table.old_rows_option;
}

const std::optional<NodeShare>& Dataset::share() const { return state_->table.share; }

const FileLayout& Dataset::layout() const { return state_->table.layout; }
const TableTraits& Dataset::traits() const { return state_->table.traits; }

std::vector<std::string> Dataset::column_names() const {
  std::vector<std::string> names(state_->table.columns.size());
  std::ranges::transform(state_->table.columns, names.begin(), &LazyColumn::name);
  return names;
}

const Column& Dataset::column(std::string_view name) const {
  const LazyColumn* lazy = nullptr;
  for (const auto* among : {&state_->table.on_request, &state_->table.columns}) {
    if (const auto found = std::ranges::find(*among, name, &LazyColumn::name); found != among->end())
      lazy = &*found;
  }
  if (lazy == nullptr) {
    const std::string& remedy = state_->table.audio_remedy;
    throw UsageError({.file = source()}, fmt::format("has no column '{}'", name),
                     name == "audio" && !remedy.empty() ? remedy : suggest(name, column_names()));
  }
  const std::scoped_lock lock(state_->mutex);
  std::shared_ptr<const Column>& column = state_->opened[lazy->name];
  if (column) return *column;
  if (!state_->watch) state_->watch = SourceWatch::for_new_source();
  const Opening::Scope scope(state_->is_for_loader || Opening::current() ? state_->watch : nullptr);
  // Indexing waits for TBB tasks; isolation keeps this thread from picking up one that wants the lock.
  run_isolated([&] { column = lazy->open(); });
  return *column;
}

const AudioColumn& Dataset::audio(std::string_view name) const {
  return required(column(name).as_audio(), source(), name, "audio");
}

const ArrayColumn& Dataset::arrays(std::string_view name) const {
  return required(column(name).as_arrays(), source(), name, "an array");
}

const TextColumn& Dataset::text(std::string_view name) const {
  return required(column(name).as_text(), source(), name, "text");
}

std::shared_ptr<SourceWatch> Dataset::watch() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->watch;
}

std::vector<std::string> splits_of(const std::string& source, const OpenOptions& options) {
  const Opening::Scope scope(SourceWatch::for_new_source());
  return recognise_source(source, options, open_as_parent).splits;
}

}  // namespace shardwave
