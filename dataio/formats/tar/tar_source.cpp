#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "shardwave/dataio/columns/array_files.h"
#include "shardwave/dataio/columns/audio_files.h"
#include "shardwave/dataio/columns/rate.h"
#include "shardwave/dataio/columns/row_checks.h"
#include "shardwave/dataio/columns/span_fields.h"
#include "shardwave/dataio/columns/text_files.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/formats/folder/folder_listing.h"
#include "shardwave/dataio/formats/lhotse/cut_fields.h"
#include "shardwave/dataio/formats/lhotse/lilcom_column.h"
#include "shardwave/dataio/formats/manifest/manifest_lhotse.h"
#include "shardwave/dataio/formats/tar/find_tars.h"
#include "shardwave/dataio/formats/tar/shar.h"
#include "shardwave/dataio/index/opening.h"
#include "shardwave/dataio/metas/derived_metas.h"
#include "shardwave/dataio/metas/text_column.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/dataio/table/file_names.h"
#include "shardwave/dataio/table/format.h"

namespace shardwave {
namespace {

/// They are the audio of tars that have no other.
constexpr auto kVideoKinds = std::to_array<std::string_view>({"mp4", "webm", "mkv", "mov"});

/// The samples of tars as rows: all of them, or those that manifests list.
struct TarRows {
  std::shared_ptr<const TarSet> tars;
  /// Null without a manifest.
  std::shared_ptr<const ListedSamples> listed;
  /// Those of the two above, or of the lines that are not skipped.
  std::shared_ptr<const Metas> metas;

  const std::vector<MemberColumn>& columns() const { return listed ? listed->columns() : tars->columns(); }
  std::uint64_t sample_of(std::uint64_t row) const {
    return listed ? listed->sample_of(metas->row_with_skipped(row)) : row;
  }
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
          .key = fmt::format("members-2 {} {} {}", rows.listed ? rows.listed->key() : tars.key, column.name,
                             rows.metas->has_skipped_rows()),
          .base = tars.base,
          .metas = rows.metas,
          .file_of = file_of,
          .member_of = [rows, column](std::uint64_t row) { return rows.member(column, row).name; },
          .voucher = rows.tars->version(),
          .archive_stamp_of =
              [rows](std::uint64_t row) { return rows.tars->scanned_stamp(rows.sample_of(row)); }};
}

/// The times in a sample's own JSON mostly tell where the clip was cut from, so they count only when named.
SpanFields span_fields(const TarRows& rows, const std::string& source, const OpenOptions& options) {
  TimeReading reading = time_reading_of(options);
  std::vector<std::string>& among = reading.among.emplace();
  if (rows.listed)
    among = options.old_reading ? field_names(rows.listed->first_manifest()) : rows.listed->listed_fields();
  return {rows.metas, source, options.fields, reading};
}

bool holds_audio(const TarRows& rows, const MemberColumn& column) {
  const bool is_shar = rows.tars->files().keys == MemberKeys::kToLastDot;
  return column.kind == "audio" || (is_shar && column.kind == "original");
}

/// A Shar has these for cuts that lack the field.
bool is_placeholder(const TarRows& rows, const MemberColumn& column) {
  return rows.tars->files().keys == MemberKeys::kToLastDot &&
         (column.kind == "nodata" || column.kind == "nometa");
}

void add_array_members(Table& table, const TarRows& rows, const MemberColumn& column, const std::string& name,
                       const OpenOptions& options) {
  try {
    const std::uint64_t first_row = rows.metas->has_skipped_rows() ? 0 : column.first_sample;
    std::ranges::move(array_columns(name, files_of(rows, column), options, first_row),
                      std::back_inserter(table.columns));
  } catch (const DataError& fault) {
    if (rows.columns().size() == 1) throw;
    options.observer.warn(fmt::format("the column '{}' is left out: {}", name, fault.what()));
  }
}

/// Where the first cut states one for the field.
std::optional<Rate> rate_of_shar_field(const Metas& cuts, const std::string& field) {
  const Json cut = cuts.row(0);
  const Json& own = member_of(field == "features" ? cut : member_of(cut, "custom"), field.c_str());
  const Json& shift_s = member_of(own, "frame_shift");
  const Json& axis = member_of(own, "temporal_dim");
  if (!shift_s.is_number() || shift_s <= 0 || (!axis.is_null() && axis != 0)) return std::nullopt;
  return rate_from_hz(1 / shift_s.get<double>());
}

LazyColumn lilcom_members(const RowFiles& files, const std::string& field, const OpenOptions& options) {
  return {field, [=] {
            return decoded_lilcom(open_byte_files(files, options), files.metas->rows(),
                                  rate_of_shar_field(*files.metas, field));
          }};
}

/// A row's choice of channels holds for its first audio alone.
RowSpans spans_for(Table& table, const TarRows& rows, const RowFiles& files, bool is_first_audio,
                   const OpenOptions& options) {
  const SpanFields fields = span_fields(rows, files.source, options);
  if (fields.is_reread()) table.old_rows_option = option("old_reading", "true");
  return (is_first_audio ? fields : fields.without_channels()).spans();
}

void add_byte_members(Table& table, const RowFiles& files, const MemberColumn& column,
                      const std::string& field, const OpenOptions& options) {
  if (!field.empty() && column.kind == "llc")
    table.on_request.push_back(lilcom_members(files, field, options));
  // The suffix says that these are bytes, and not yet the field's values.
  table.columns.push_back({field.empty() ? column.name : field + '.' + column.kind,
                           [=] { return open_byte_files(files, options); }});
}

/// The columns are called after `field`, unless it is empty.
void add_member_columns(Table& table, const TarRows& rows, const std::string& field, bool has_spans,
                        const OpenOptions& options) {
  bool has_audio = std::ranges::count(rows.columns(), "audio", &MemberColumn::kind) > 0;
  bool is_first_audio = true;
  for (const MemberColumn& column : rows.columns()) {
    if (is_placeholder(rows, column)) continue;
    const RowFiles files = files_of(rows, column);
    const bool stands_in =
        !has_audio && (holds_audio(rows, column) || std::ranges::count(kVideoKinds, column.kind) > 0);
    const std::string name = !field.empty() ? field : (stands_in ? "audio" : column.name);
    if (holds_audio(rows, column) || stands_in) {
      has_audio = true;
      const RowSpans spans =
          has_spans ? spans_for(table, rows, files, std::exchange(is_first_audio, false), options)
                    : RowSpans();
      table.columns.push_back({name, [=] { return open_audio_files(files, spans, options); }});
    } else if (column.kind == "text") {
      table.columns.push_back({name, [=] { return open_text_files(files, options); }});
    } else if (has_array_suffix('.' + column.kind)) {
      add_array_members(table, rows, column, name, options);
    } else {
      add_byte_members(table, files, column, field, options);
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

TarRows rows_of_tars(const std::string& source, const TarFiles& files,
                     const std::vector<TarManifest>& manifests, const OpenOptions& options) {
  // The meaning of times is told from up to 128 rows, each of which may open a manifest and its index.
  if (SourceWatch* watch = SourceWatch::current())
    watch->set_aside(2 * std::min<std::size_t>(manifests.size(), 128));
  TarRows rows{.tars = std::make_shared<TarSet>(files, options)};
  if (rows.tars->rows() == 0)
    throw DataError({.file = source}, "holds no samples",
                    "name the members of a tar like KEY.flac and KEY.json");
  if (!manifests.empty()) rows.listed = std::make_shared<ListedSamples>(rows.tars, manifests, options);
  rows.metas = rows.listed ? std::shared_ptr<const Metas>(rows.listed) : rows.tars;
  return rows;
}

Table open_shar(const std::string& source, const SharFiles& shar, const OpenOptions& options) {
  Table table{.format = "lhotse shar", .group_field = TarSet::kKeyField};
  for (const SharField& field : shar.fields) {
    const TarRows rows = rows_of_tars(source, field.tars, shar.cuts, options);
    if (!table.metas) table.metas = with_shar_values(rows.metas, shar, options);
    check_same_rows({field.tars.base / field.tars.names.front(), rows.metas->rows()},
                    {shar.cuts.front().path, table.metas->rows()});
    const bool is_recording = field.name == "recording";
    // Other recordings are stored as the cut gives them, whatever their length.
    add_member_columns(table, rows, shar.names_columns && !is_recording ? field.name : "", is_recording,
                       options);
  }
  if (options.fields.text.empty() && find_field(*table.metas, "supervisions") == "supervisions") {
    table.columns.push_back(supervisions_text(table.metas));
  } else {
    add_field_text(table, true, source, options);
  }
  // 0.1.0 refused a folder.
  if (!is_folder(source)) table.old_rows_option = option("old_reading", "true");
  return table;
}

Table open_tars(const std::string& source, const TarFiles& files, const std::string& metas,
                const OpenOptions& options) {
  if (!options.old_reading || is_folder(source)) {
    if (const std::optional<SharFiles> shar = find_shar(files, metas, options))
      return open_shar(source, *shar, options);
  }
  const std::vector<TarManifest> manifests = find_manifests(files, metas, options);
  if (manifests.empty() && !options.fields.path.empty())
    throw UsageError({.file = source}, option("path_field") + " needs a manifest",
                     "name one with " + option("metas"));
  TarRows rows = rows_of_tars(source, files, manifests, options);
  if (rows.listed) rows.metas = without_skipped_rows(rows.metas, files.source, options);

  Table table{.format = rows.listed ? "tars with a manifest" : "tars", .metas = rows.metas};
  if (rows.listed) table.group_field = TarSet::kKeyField;
  if (rows.metas->has_skipped_rows()) table.old_rows_option = option("old_reading", "true");
  add_member_columns(table, rows, "", true, options);
  add_field_text(table, rows.listed != nullptr, source, options);
  return table;
}

std::optional<Source> recognise_tars(const Candidate& candidate, const OpenOptions& options) {
  const bool is_manifest = candidate.kind == EntryKind::kFile && is_tarred_manifest(candidate.path);
  std::optional<TarFiles> files = find_tars(candidate, options);
  if (!files) return std::nullopt;
  Source recognised{.declines = is_manifest ? OptionIds{"metas"} : OptionIds(),
                    .open_split = [is_manifest, source = candidate.path, tars = std::move(*files), options] {
                      return open_tars(source, tars, is_manifest ? source : options.metas.native(), options);
                    }};
  if (candidate.kind != EntryKind::kFolder) return recognised;
  return with_splits_of(std::move(recognised), candidate.path, FolderListing(candidate.path, options),
                        options);
}

}  // namespace

/// WebDataset, NeMo's tars and Lhotse Shar.
extern Format tar_format() {
  return {.name = "tar", .recognise = recognise_tars, .options = with_field_options({"metas"})};
}

}  // namespace shardwave
