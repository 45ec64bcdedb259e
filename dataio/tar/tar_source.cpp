#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "shardwave/dataio/columns/array_files.h"
#include "shardwave/dataio/columns/audio_files.h"
#include "shardwave/dataio/columns/text_files.h"
#include "shardwave/dataio/metas/fields.h"
#include "shardwave/dataio/metas/text_column.h"
#include "shardwave/dataio/sources/file_names.h"
#include "shardwave/dataio/sources/kinds.h"
#include "shardwave/dataio/sources/span_fields.h"
#include "shardwave/dataio/tar/find_tars.h"

namespace shardwave {
namespace {

/// They are the audio of tars that have no other.
constexpr auto kVideoKinds = std::to_array<std::string_view>({"mp4", "webm", "mkv", "mov"});

/// The samples of tars as rows: all of them, or those that manifests list.
struct TarRows {
  std::shared_ptr<const TarSet> tars;
  /// Null without a manifest.
  std::shared_ptr<const ListedSamples> listed;

  std::shared_ptr<const Metas> metas() const { return listed ? std::shared_ptr<const Metas>(listed) : tars; }
  const std::vector<MemberColumn>& columns() const { return listed ? listed->columns() : tars->columns(); }
  std::uint64_t sample_of(std::uint64_t row) const { return listed ? listed->sample_of(row) : row; }
  TarMember member(const MemberColumn& column, std::uint64_t row) const {
    return member_in(column, columns(), tars->members(sample_of(row)), tars->path_of(sample_of(row)));
  }
};

RowFiles files_of(const TarRows& rows, const MemberColumn& column) {
  const TarFiles& tars = rows.tars->files();
  const auto file_of = [rows, column](std::uint64_t row) {
    const TarMember member = rows.member(column, row);
    return FileRef{rows.tars->files().names.at(rows.tars->tar_of(rows.sample_of(row))), member.offset,
                   member.size};
  };
  return {.source = tars.source,
          .key = fmt::format("members-1 {} {}", rows.listed ? rows.listed->key() : tars.key, column.name),
          .base = tars.base,
          .metas = rows.metas(),
          .file_of = file_of,
          .member_of = [rows, column](std::uint64_t row) { return rows.member(column, row).name; }};
}

/// The times in a sample's own JSON mostly tell where the clip was cut from, so they count only when named.
SpanFields span_fields(const TarRows& rows, const std::string& source, FieldNames named) {
  const auto is_listed = [&](FieldRole role) {
    return rows.listed && !fields_for(role, "", rows.listed->first_manifest(), source).empty();
  };
  if (named.offset.empty() && !is_listed(FieldRole::kOffset)) named.offset = kNoField;
  if (named.duration.empty() && named.end.empty() && !is_listed(FieldRole::kDuration) &&
      !is_listed(FieldRole::kEnd))
    named.duration = kNoField;
  return {rows.metas(), source, named};
}

void add_member_columns(Table& table, const TarRows& rows, const SpanFields& spans,
                        const OpenOptions& options) {
  bool has_audio = std::ranges::count(rows.columns(), "audio", &MemberColumn::kind) > 0;
  for (const MemberColumn& column : rows.columns()) {
    RowFiles files = files_of(rows, column);
    const bool stands_in = !has_audio && std::ranges::count(kVideoKinds, column.kind) > 0;
    if (column.kind == "audio" || stands_in) {
      has_audio = true;
      files.key += spans.key();
      table.columns.push_back(
          {stands_in ? "audio" : column.name, [=] { return open_audio_files(files, spans, options); }});
    } else if (column.kind == "text") {
      table.columns.push_back({column.name, [=] { return open_text_files(files, options); }});
    } else if (has_array_suffix('.' + column.kind)) {
      try {
        std::ranges::move(array_columns(column.name, files, options, column.first_sample),
                          std::back_inserter(table.columns));
      } catch (const DataError& fault) {
        if (rows.columns().size() == 1) throw;
        options.observer.warn(fmt::format("the column '{}' is left out: {}", column.name, fault.what()));
      }
    } else {
      table.columns.push_back({column.name, [=] { return open_byte_files(files, options); }});
    }
  }
}

/// A field that the user named, or a manifest's, goes before a text member. A sample's own JSON does not.
void add_field_text(Table& table, bool has_manifest, const std::string& source, const OpenOptions& options) {
  const auto member = std::ranges::find(table.columns, "text", &LazyColumn::name);
  if (member != table.columns.end() && !has_manifest && options.fields.text.empty()) return;
  std::optional<LazyColumn> text = text_column(table.metas, source, options);
  if (!text) return;
  if (member != table.columns.end()) member->name = "txt";
  table.columns.push_back(std::move(*text));
}

Table open_tars(const std::string& source, const TarFiles& files, const std::string& metas,
                const OpenOptions& options) {
  const std::vector<TarManifest> manifests = find_manifests(files, metas);
  if (manifests.empty() && !options.fields.path.empty())
    throw UsageError({.file = source}, "--path-field needs a manifest", "name one with --metas");
  TarRows rows{.tars = std::make_shared<TarSet>(files, options)};
  if (rows.tars->rows() == 0)
    throw DataError({.file = source}, "holds no samples",
                    "name the members of a tar like KEY.flac and KEY.json");
  if (!manifests.empty()) rows.listed = std::make_shared<ListedSamples>(rows.tars, manifests, options);

  Table table{.format = rows.listed ? "tars with a manifest" : "tars", .metas = rows.metas()};
  if (rows.listed) table.group_field = TarSet::kKeyField;
  add_member_columns(table, rows, span_fields(rows, source, options.fields), options);
  add_field_text(table, rows.listed != nullptr, source, options);
  return table;
}

}  // namespace

std::optional<Source> recognise_tars(const Candidate& candidate, const OpenOptions& options) {
  const bool is_manifest = candidate.kind == Candidate::Kind::kFile && is_tarred_manifest(candidate.path);
  std::optional<TarFiles> files = find_tars(candidate, options);
  if (!files) return std::nullopt;
  return Source{.takes = {.fields = true, .metas = !is_manifest},
                .open_split = [is_manifest, source = candidate.path, tars = std::move(*files), options] {
                  return open_tars(source, tars, is_manifest ? source : options.metas.native(), options);
                }};
}

}  // namespace shardwave
