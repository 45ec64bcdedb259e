#include "shardwave/dataio/formats/tar/listed_samples.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/tar/many_manifests.h"
#include "shardwave/dataio/formats/tar/sample_finder.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/io/storage.h"
#include "shardwave/dataio/metas/row_syntax.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

using Names = std::vector<std::string>;

struct ListedRow {
  std::uint64_t manifest = 0;
  std::uint64_t line = 0;
  std::uint64_t sample = 0;
};

Names name_fields_of(const Metas& list, const std::string& manifest, const std::string& named) {
  Names fields = fields_for(FieldRole::kPath, named, list, manifest);
  for (const char* usual : {TarSet::kKeyField, "id"}) {
    const std::optional<std::string> field = find_field(list, usual);
    if (field && named.empty()) fields.push_back(*field);
  }
  if (!fields.empty()) return fields;
  throw UsageError({.file = manifest}, "has no field that names the members of the tars",
                   "name it with " + option("path_field"));
}

Json merged_row(const TarSet& tars, std::uint64_t sample, Json line) {
  const Json own = tars.row(sample);
  for (const auto& [name, value] : own.items()) {
    if (line[name].is_null()) line[name] = value;
  }
  return line;
}

/// Pairs each line with its sample.
class Joiner {
 public:
  Joiner(IndexWriter& writer, const TarSet& tars, const Names& name_fields, bool by_folder)
      : rows_(writer.section("rows")),
        tars_(tars),
        name_fields_(name_fields),
        finder_(tars, by_folder),
        listed_(tars.rows()) {}

  void add(std::uint64_t number, const Metas& list, const std::string& folder) {
    const auto match = [&](std::uint64_t line) { return match_line(list, line, folder); };
    ordered_for(list.rows(), 256, match, [&](std::uint64_t line, const Match& found) {
      if (!found.sample) {
        if (lost_.count == 0) first_lost_ = list.place(line);
        lost_.add(found.name);
        return;
      }
      rows_.add(ListedRow{number, line, *found.sample});
      listed_[*found.sample] = true;
      census_.add(tars_.members(*found.sample));
      tally_.start_row();
      for (const auto& [name, value] : found.fields.items()) tally_.add(name, !value.is_null());
    });
    lines_before_ += list.rows();
  }

  Json summary() const {
    if (rows_.size() == 0) {
      const std::string member = tars_.members(0).front().name;
      throw DataError(first_lost_,
                      fmt::format("no line names a member of the tars, which are called like '{}'", member),
                      fmt::format("name the right manifest with {}, or the right field with {}",
                                  option("metas"), option("path_field")));
    }
    TarSummary summary{tally_.fields(), census_.columns()};
    if (lost_.count > 0) {
      summary.warnings.push_back(
          fmt::format("lines that name no member of these tars are left out ({} in all), first {}:{} '{}'",
                      lost_.count, std::filesystem::path(first_lost_.file).filename().native(),
                      first_lost_.line.value_or(0), lost_.first));
    }
    if (const auto first = std::ranges::find(listed_, false); first != listed_.end()) {
      const auto sample = static_cast<std::uint64_t>(first - listed_.begin());
      summary.warnings.push_back(
          fmt::format("samples that no line of the manifest names are left out ({} in all), first {}#{}",
                      std::ranges::count(listed_, false), tars_.files().names[tars_.tar_of(sample)],
                      tars_.members(sample).front().name));
    }
    return summary.stored();
  }

 private:
  struct Match {
    std::string name;
    std::optional<std::uint64_t> sample;
    Json fields;
  };

  /// A Shar pairs lines and samples by their order, so an id may come twice.
  bool is_in_place(std::string_view name, std::uint64_t position) const {
    return tars_.files().keys == MemberKeys::kToLastDot && position < tars_.rows() &&
           key_of_member(tars_.members(position).front().name, MemberKeys::kToLastDot) == name;
  }

  Match match_line(const Metas& list, std::uint64_t line, const std::string& folder) const {
    Match match{.fields = list.row(line)};
    std::optional<std::uint64_t> shard_id;
    const std::optional<double> number =
        number_in(match.fields.value("shard_id", Json()), "shard_id", list, line);
    if (number && *number >= 0 && *number < 1e18) shard_id = static_cast<std::uint64_t>(*number);
    for (const Json& value : pick_among(match.fields, name_fields_)) {
      if (value.is_null()) continue;
      match.name =
          value.is_string() ? std::string(trimmed(value.get_ref<const std::string&>())) : to_text(value);
      try {
        match.sample = is_in_place(match.name, lines_before_ + line)
                           ? lines_before_ + line
                           : finder_.find(match.name, folder, shard_id);
      } catch (const DataError& fault) {
        throw DataError(list.place(line), fault.finding(), fault.remedy());
      }
      break;
    }
    try {
      if (match.sample) match.fields = merged_row(tars_, *match.sample, match.fields);
    } catch (const DataError&) {
      return match;  // The tars warn of samples whose fields cannot be read.
    }
    return match;
  }

  SectionWriter& rows_;
  const TarSet& tars_;
  const Names& name_fields_;
  SampleFinder finder_;
  std::vector<bool> listed_;
  std::uint64_t lines_before_ = 0;
  FieldTally tally_;
  MemberCensus census_;
  TarOddity lost_;
  Place first_lost_;
};

}  // namespace

ListedSamples::ListedSamples(std::shared_ptr<const TarSet> tars, const std::vector<TarManifest>& manifests,
                             const OpenOptions& options)
    : tars_(std::move(tars)), sample_fields_(tars_->fields()), identity_(tars_->identity()) {
  std::uint64_t names = 0;
  Names paths(manifests.size());
  std::ranges::transform(manifests, paths.begin(), &TarManifest::path);
  lists_ = open_manifests(paths, tars_->files().source, options);
  for (std::size_t i = 0; i < lists_.size(); ++i) {
    const TarManifest& manifest = manifests[i];
    if (lists_[i]->rows() == 0)
      throw DataError({.file = manifest.path}, "holds no rows", "check that it is the right file");
    identity_ =
        checksum(record_bytes(lists_[i]->identity()), checksum(manifest.folder.value_or("/"), identity_));
    names = checksum(std::filesystem::path(manifest.path).filename().native(), names);
  }
  const Names name_fields = name_fields_of(*lists_.front(), manifests.front().path, options.fields.path);
  identity_ = checksum(to_text(name_fields), identity_);
  const auto join = [&](IndexWriter& writer) {
    Joiner joiner(writer, *tars_, name_fields, manifests.front().folder.has_value());
    for (std::size_t i = 0; i < lists_.size(); ++i)
      joiner.add(i, *lists_[i], manifests[i].folder.value_or(""));
    return joiner.summary();
  };
  key_ = fmt::format("{} {} {}", tars_->files().key, to_hex(names), to_text(name_fields));
  index_ = open_index(
      {.source = tars_->files().source, .kind = "listed-1 " + key_, .inputs = identity_, .build = join},
      options);
  summary_ = TarSummary::from(index_->summary());
  for (const std::string& warning : summary_.warnings) options.observer.warn(warning);
}

std::vector<std::string> ListedSamples::listed_fields() const {
  Names names;
  for (const auto& list : lists_) {
    for (std::string& name : field_names(*list)) {
      if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
    }
  }
  return names;
}

std::uint64_t ListedSamples::rows() const { return index_->records<ListedRow>("rows").size(); }

std::uint64_t ListedSamples::sample_of(std::uint64_t row) const {
  return index_->records<ListedRow>("rows")[row].sample;
}

std::pair<const Metas&, std::uint64_t> ListedSamples::line_of(std::uint64_t row) const {
  const ListedRow& listed = index_->records<ListedRow>("rows")[row];
  if (listed.manifest >= lists_.size() || listed.line >= lists_[listed.manifest]->rows())
    throw_damaged_index(tars_->files().source);
  return {*lists_[listed.manifest], listed.line};
}

Json ListedSamples::row(std::uint64_t row) const {
  const auto [list, line] = line_of(row);
  Json fields = list.row(line);
  return naming_row(row, [&] { return merged_row(*tars_, sample_of(row), std::move(fields)); });
}

Place ListedSamples::place(std::uint64_t row) const {
  const auto [list, line] = line_of(row);
  Place place = list.place(line);
  place.row = row;
  return place;
}

Json ListedSamples::pick(std::uint64_t row, std::span<const std::string> names) const {
  const auto [list, line] = line_of(row);
  return filled_in(list.pick(line, names), local_storage(), row, names);
}

Json ListedSamples::pick_from(const Storage& storage, std::uint64_t row,
                              std::span<const std::string> names) const {
  const auto [list, line] = line_of(row);
  return filled_in(list.pick_from(storage, line, names), storage, row, names);
}

Json ListedSamples::filled_in(Json values, const Storage& storage, std::uint64_t row,
                              std::span<const std::string> names) const {
  Json own;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!values[i].is_null() || std::ranges::count(sample_fields_, names[i], &FieldSummary::name) == 0)
      continue;
    if (own.is_null()) own = tars_->row_from(storage, sample_of(row));
    values[i] = own.value(names[i], Json());
  }
  return values;
}

std::uint64_t ListedSamples::stored_bytes() const {
  std::uint64_t bytes = tars_->stored_bytes();
  for (const auto& list : lists_) bytes += list->stored_bytes();
  return bytes;
}

}  // namespace shardwave
