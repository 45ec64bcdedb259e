#include "shardwave/dataio/formats/folder/folder_fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/folder/side_documents.h"
#include "shardwave/dataio/formats/folder/side_files.h"
#include "shardwave/dataio/formats/folder/side_labels.h"
#include "shardwave/dataio/formats/kaldi/kaldi_tables.h"
#include "shardwave/dataio/labels/added_fields.h"
#include "shardwave/dataio/labels/label_index.h"
#include "shardwave/dataio/metas/text_column.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

std::string name_of_source(const std::string& folder) {
  const std::filesystem::path whole = (absolute_path(folder) / ".").lexically_normal();
  return file_name_of(whole.has_filename() ? whole : whole.parent_path());
}

/// `top` stands for the folder that is the source.
std::shared_ptr<const Metas> folder_names(const RowsOfFolder& rows, std::uint64_t count,
                                          const std::string& field, const std::string& top) {
  const auto name_of = [top, path_of = rows.path_of, is_own = rows.are_folders](std::uint64_t row) {
    const std::string path = path_of(row);
    const std::string_view folder = is_own ? path : folder_of(path).substr(0, folder_of(path).size() - 1);
    return valid_utf8(folder.empty() || folder == "." ? top : name_in(folder));
  };
  return one_field_metas(rows.path_of, count, 0, field, name_of);
}

std::shared_ptr<const Metas> labels_of_folder(const RowsOfFolder& rows, const Metas& own,
                                              const OpenOptions& options) {
  const auto read = [rows, count = own.rows(), observer = options.observer](LabelWriter& writer) {
    std::vector<std::string> folders;
    for (std::uint64_t row = 0; rows.are_folders && row < count; ++row) folders.push_back(rows.path_of(row));
    const std::vector<std::string_view> paths =
        rows.are_folders ? std::vector<std::string_view>(folders.begin(), folders.end())
                         : rows.listing.paths();
    write_side_labels(
        {rows.listing.paths_of_all_splits(), paths, rows.listing.side_files(), rows.are_folders}, writer,
        observer);
    return count;
  };
  return open_labels({.folder = rows.folder,
                      .kind = fmt::format("labels-2 {} {}", rows.are_folders, rows.listing.part()),
                      .inputs = rows.listing.identity_of_names(),
                      .read = read},
                     options);
}

/// From a few of the documents, so that a job which wants only the audio need not read them all.
bool seems_to_have_text(const RowsOfFolder& rows) {
  const auto has_text = [&](const std::string& document) {
    try {
      const std::string path = path_from(rows.folder, document);
      const Json sample = is_offered(path) ? read_side_document(open_file(path)) : Json::object();
      for (const auto& field : sample.items()) {
        if (may_serve(FieldRole::kText, "", field.key())) return true;
      }
    } catch (const DataError&) {
      return false;  // Its row reports it.
    }
    return false;
  };
  return rows.survey.has_text || std::ranges::any_of(rows.survey.documents, has_text);
}

std::optional<LazyColumn> text_of_folder(const Table& table, const std::shared_ptr<const Metas>& labels,
                                         const RowsOfFolder& rows, const OpenOptions& options) {
  if (!options.fields.text.empty())
    return text_column(identified_with_added(table.metas), rows.folder, options);
  if (!labels) return std::nullopt;
  if (!seems_to_have_text(rows))
    return rows.survey.has_metadata ? text_column(labels, rows.folder, options) : std::nullopt;
  // Its fields are chosen among those of all rows. If all labels are damaged, reading a row says so.
  const auto open = [labels, folder = rows.folder, options] {
    const auto text = text_column(labels, folder, options);
    return (text ? *text : text_column_from(labels, {"text"}, [](const Json&) { return std::string(); }))
        .open();
  };
  return LazyColumn{"text", open};
}

/// Beside labels that are read, a few other files are mostly about the corpus, and only `inspect` lists them.
void warn_of_unread(const RowsOfFolder& rows, const OpenOptions& options) {
  std::vector<FolderSurvey::Unread> unread = rows.survey.unread;
  std::erase_if(unread, [&](const FolderSurvey::Unread& files) {
    const std::string suffix = files.first.substr(path_stem(files.first).size());
    const bool is_named = std::ranges::any_of(options.files, [&](const auto& column) {
      return !suffix.empty() && column.second.ends_with(suffix);
    });
    return is_named || (rows.survey.has_labels && !files.is_for_each_row && name_in(files.first) != kWavScp);
  });
  if (unread.empty()) return;
  std::uint64_t others = 0;
  for (const FolderSurvey::Unread& files : unread) others += files.count;
  options.observer.warn(
      fmt::format("{}: {}{} may hold labels, and {} not read; `shardwave inspect` tells what can be done",
                  rows.folder, printable(unread.front().first),
                  others == 1 ? "" : fmt::format(" and {} more", others - 1), others == 1 ? "is" : "are"));
}

}  // namespace

void add_folder_fields(Table& table, const RowsOfFolder& rows, const OpenOptions& options) {
  const auto add_names = [&](const std::string& field, const std::string& top, Precedence precedence) {
    table.metas =
        with_added_fields(table.metas, folder_names(rows, table.metas->rows(), field, top), precedence);
  };
  add_names("folder", ".", Precedence::kOwnFields);
  add_names("folder", name_of_source(rows.folder), Precedence::kAddedFieldsInPlace);
  if (rows.survey.has_classes) add_names("label", ".", Precedence::kOwnFields);
  std::shared_ptr<const Metas> labels;
  if (rows.survey.has_labels && !options.old_reading) {
    labels = labels_of_folder(rows, *table.metas, options);
    table.metas = with_added_fields(table.metas, labels, Precedence::kOwnFields);
  }
  if (!options.old_reading) warn_of_unread(rows, options);
  const bool is_taken =
      options.files.contains("text") || std::ranges::count(table.columns, "text", &LazyColumn::name) > 0;
  if (is_taken) return;
  if (std::optional<LazyColumn> text = text_of_folder(table, labels, rows, options))
    table.columns.push_back(std::move(*text));
}

}  // namespace shardwave
