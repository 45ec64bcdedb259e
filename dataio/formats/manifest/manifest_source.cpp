#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <utility>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/folder/folder_splits.h"
#include "shardwave/dataio/formats/folder/foreign_formats.h"
#include "shardwave/dataio/formats/manifest/manifest_lhotse.h"
#include "shardwave/dataio/formats/manifest/plain_table.h"
#include "shardwave/dataio/io/text_stream.h"
#include "shardwave/dataio/metas/derived_metas.h"
#include "shardwave/dataio/metas/dialect.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/dataio/table/file_names.h"
#include "shardwave/dataio/table/format.h"

namespace shardwave {
namespace {

bool has_manifest_suffix(const std::string& path) {
  constexpr auto kSuffixes = std::to_array<std::string_view>({".jsonl", ".ndjson", ".json", ".csv", ".tsv"});
  std::filesystem::path name = lower_case(path);
  if (name.extension() == ".gz") name.replace_extension();
  return std::ranges::count(kSuffixes, name.extension().native()) > 0;
}

bool is_manifest(const Candidate& candidate, const OpenOptions& options) {
  if (candidate.kind != EntryKind::kFile || has_audio_suffix(candidate.path)) return false;
  if (has_manifest_suffix(candidate.path) || !options.header.empty() || !options.rows.empty()) return true;
  std::string head;
  try {
    TextStream(open_file(candidate.path)).append_to(head, 4096);
  } catch (const DataError&) {
    return false;
  }
  const bool lists_audio = has_audio_suffix(trimmed(std::string_view(head).substr(0, head.find('\n'))));
  return is_text(head) && head.find('\0') == std::string::npos &&
         (lists_audio || head.find_first_of("{,;|\t") != std::string::npos);
}

/// From the start alone, so that other manifests need no pass to tell their splits.
bool may_have_splits(const std::string& manifest, const OpenOptions& options) {
  std::string head = fmt::format("{} ", fmt::join(options.header, ","));
  TextStream(open_file(manifest)).append_to(head, 1U << 16U);
  head = lower_case(head);
  // Most manifests have an offset, which is no set.
  for (std::size_t at = 0; (at = head.find("set", at)) != std::string::npos; ++at) {
    if (at == 0 || std::isalpha(static_cast<unsigned char>(head[at - 1])) == 0) return true;
  }
  return std::ranges::any_of(kSplitFields, [&](std::string_view name) {
    return name != "set" && head.find(name) != std::string::npos;
  });
}

/// `split_field` is empty for all rows.
Table open_manifest(const std::string& manifest, const ManifestRows& rows, const std::string& split_field,
                    const OpenOptions& options) {
  const std::shared_ptr<const Metas> metas =
      split_field.empty() ? rows.usable : without_other_splits(rows.usable, manifest, split_field, options);
  std::optional<Table> lhotse = lhotse_table(manifest, metas, options);
  const bool has_all_rows = metas == rows.all;
  Table table = lhotse ? std::move(*lhotse) : plain_table(manifest, rows, metas, options);
  if (!lhotse) table.format = rows.all->dialect().format;
  if (!has_all_rows)
    table.old_rows_option = rows.usable == rows.all && table.old_rows_option.empty()
                                ? option("split", "all")
                                : option("old_reading", "true");
  if (lhotse) table.layout.divides_by_rows = has_all_rows && !rows.all->dialect().is_nested;
  table.traits.groups_by_file = true;
  return table;
}

/// Under a header of several rows it may be the last part of a name, as in FMA's "set.split".
std::optional<std::string> split_field_named(const ManifestRows& rows, std::string_view name) {
  const Dialect& dialect = rows.all->dialect();
  // GigaSpeech's.
  if (const auto lists =
          dialect.is_nested && name == "subset" ? find_field(*rows.usable, "subsets") : std::nullopt)
    return lists;
  const auto found = std::ranges::find_if(dialect.cells.names, [&](const std::string& field) {
    return lower_case(field).ends_with(fmt::format(".{}", name));
  });
  return found == dialect.cells.names.end() ? find_field(*rows.usable, name) : *found;
}

Source manifest_source(const std::string& path, const OpenOptions& options) {
  Source source{.open_split = [path, options] { return open_manifest(path, {path, options}, "", options); }};
  // A table without files has nothing that could be trained on.
  if (options.fields.path == kNoField && options.files.empty()) return source;
  if (options.split == kAllSplits && !options.old_reading && may_have_splits(path, options))
    source.splits = {options.split};
  if (options.split == kAllSplits || options.old_reading || !may_have_splits(path, options)) return source;
  const ManifestRows rows(path, options);
  std::string field;
  for (const char* name : kSplitFields) {
    const std::optional<std::string> found = split_field_named(rows, name);
    if (!found || !field.empty()) continue;
    if (!has_held_out_split(splits_in_field(*rows.usable, path, *found, options, /*is_a_guess=*/true)))
      continue;
    field = *found;
    source.splits = splits_in_field(*rows.usable, path, field, options);
  }
  source.open_split = [path, rows, field, options] { return open_manifest(path, rows, field, options); };
  return source;
}

/// A Kaldi table or a YAML file may pass for a manifest at first sight, and then fail as one.
template <class Work>
auto naming_format(const Candidate& file, const Work& work) {
  try {
    return work();
  } catch (const DataError& fault) {
    const std::optional<ForeignFormat> format = foreign_format_of(file.path, file.head);
    if (!format || format->is_any_text) throw;
    throw DataError(fault.place(),
                    fmt::format("is {}, and does not open as a table: {}", format->name, fault.finding()),
                    std::string(format->remedy));
  }
}

std::optional<Source> recognise_manifest(const Candidate& candidate, const OpenOptions& options) {
  refuse_foreign_format(candidate, true);
  if (!is_manifest(candidate, options)) return std::nullopt;
  Source source = naming_format(candidate, [&] { return manifest_source(candidate.path, options); });
  source.open_split = [candidate, open = source.open_split] { return naming_format(candidate, open); };
  return source;
}

}  // namespace

/// A jsonl, JSON, CSV or TSV file whose rows name their audio.
extern Format manifest_format() {
  return {.name = "manifest",
          .recognise = recognise_manifest,
          .options = with_field_options({"root", "header", "rows"})};
}

}  // namespace shardwave
