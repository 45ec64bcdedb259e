#include <filesystem>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/dataset_json/forms.h"
#include "shardwave/dataio/io/text_stream.h"
#include "shardwave/dataio/table/description.h"
#include "shardwave/dataio/table/format.h"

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
  if (!document.is_object() || document.value("version", Json()) != 1 ||
      !document.value("parent", Json()).is_object())
    return;
  if (document.contains("prepared") || is_folder(file.parent_path() / kStageFolderName))
    document["parent"]["old_reading"] = true;
}

/// For a folder without a description.
void refuse_unfinished(const fs::path& folder) {
  if (stamp_of(folder / kUnfinishedMarkerName)) {
    throw DataError({.file = folder}, "is still being prepared, or that was stopped",
                    "wait for all tasks, or call add_column or run the same `shardwave prepare` again");
  }
  if (stamp_of(folder / kStageFolderName)) {
    throw DataError({.file = folder}, "is still being staged, or `stage` was stopped",
                    "run the same `shardwave stage` again");
  }
}

std::optional<Source> recognise_described(const Candidate& candidate, const OpenOptions& options) {
  if (candidate.kind == EntryKind::kMissing) return std::nullopt;
  const bool is_in_folder = candidate.kind == EntryKind::kFolder;
  // Either way a URL loses its . and .., since the paths in the file start at its folder.
  const fs::path file =
      is_in_folder ? path_from(candidate.path, std::string(kDescriptionName)) : path_from("", candidate.path);
  const bool is_given = options.description != nullptr;
  if (is_in_folder && !is_given && !stamp_of(file)) {
    refuse_unfinished(candidate.path);
    return std::nullopt;
  }
  if (!is_given && !may_be_description(file)) return std::nullopt;
  Json document = is_given ? *options.description : parse_json(read_text_file(file), file);
  const bool has_our_format =
      document.is_object() && document.value("format", Json()) == std::string(kDescriptionFormat);
  // Other tools call their files dataset.json too.
  if (!is_given && !has_our_format && !is_trainer_json(document) && !document.contains("splits"))
    return std::nullopt;
  if (is_given && !is_in_folder && document.contains("splits")) {
    for (Json& split : document["splits"]) {
      if (split.is_object()) split.emplace("metas", file_name_of(file));
    }
  }
  migrate_parent(document, file);
  return !has_our_format && is_trainer_json(document)
             ? trainer_json_source(document, file, options)
             : dataset_json_source(document, file, options, candidate.open_parent);
}

}  // namespace

/// A dataset.json, a folder with one in it, or another JSON file that describes splits.
extern Format dataset_json_format() {
  return {.name = "dataset.json, trainer's config",
          .recognise = recognise_described,
          .options = with_field_options({"root"})};
}

}  // namespace shardwave
