#include <filesystem>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/dataset_json/forms.h"
#include "shardwave/dataio/formats/kinds.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/io/text_stream.h"
#include "shardwave/dataio/table/description.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

/// Whether the text starts like a manifest: an array, or an object that has its line to itself, with more to
/// follow.
bool starts_with_rows(std::string_view head) {
  head = trimmed(head);
  const std::size_t line_end = head.find('\n');
  return head.starts_with('[') ||
         (line_end != std::string_view::npos && trimmed(head.substr(line_end)).starts_with('{') &&
          Json::accept(head.substr(0, line_end)));
}

/// Tells from the start alone, since a manifest with the same suffix may have gigabytes.
bool may_be_description(const fs::path& file) {
  const bool has_the_name = file.filename() == kDescriptionName;
  if (!has_the_name && lower_case(file.extension().native()) != ".json") return false;
  std::string head;
  TextStream(open_file(file)).append_to(head, 1U << 16U);
  if (starts_with_rows(head)) return false;
  const auto mentions = [&](std::string_view word) { return head.find(word) != std::string::npos; };
  return has_the_name || mentions(kDescriptionFormat) || mentions("_memmap") || mentions("_metas_filename");
}

/// What 0.1.0 added to a parent, or staged of one, belongs to the rows that it read there.
void migrate_parent(Json& document, const fs::path& file) {
  if (document.value("version", Json()) != 1 || !document.value("parent", Json()).is_object()) return;
  if (document.contains("prepared") ||
      (!is_url(file.native()) && stamp_of(file.parent_path() / kStageFolderName)))
    document["parent"]["old_reading"] = true;
}

}  // namespace

std::optional<Source> recognise_described(const Candidate& candidate, const OpenOptions& options) {
  fs::path file = candidate.path;
  if (candidate.kind == Candidate::Kind::kFolder) {
    if (!stamp_of(file / kDescriptionName) && stamp_of(file / kUnfinishedMarkerName)) {
      throw DataError({.file = file}, "is still being prepared, or that was stopped",
                      "wait for all tasks, or call add_column or run the same `shardwave prepare` again");
    }
    if (!stamp_of(file / kDescriptionName) && stamp_of(file / kStageFolderName)) {
      throw DataError({.file = file}, "is still being staged, or `stage` was stopped",
                      "run the same `shardwave stage` again");
    }
    file /= kDescriptionName;
  }
  if (is_url(file.native())) file = absolute_path(file);
  if (!stamp_of(file) || !may_be_description(file)) return std::nullopt;
  Json document = parse_json(read_text_file(file), file);
  const bool has_our_format =
      document.is_object() && document.value("format", Json()) == std::string(kDescriptionFormat);
  if (!has_our_format && is_trainer_json(document)) return trainer_json_source(document, file, options);
  // Other tools call their files dataset.json too.
  if (!has_our_format && !document.contains("splits")) return std::nullopt;
  migrate_parent(document, file);
  return dataset_json_source(document, file, options);
}

}  // namespace shardwave
