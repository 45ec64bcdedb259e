#include <fmt/core.h>

#include <filesystem>
#include <utility>

#include "shardwave/dataio/arrays/array_file.h"
#include "shardwave/dataio/columns/array_files.h"
#include "shardwave/dataio/columns/audio_files.h"
#include "shardwave/dataio/columns/text_files.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/folder/folder_listing.h"
#include "shardwave/dataio/formats/folder/foreign_formats.h"
#include "shardwave/dataio/formats/kinds.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

/// Rows whose only field is the path of their file.
class PathMetas : public Metas {
 public:
  using PathOf = std::function<std::string(std::uint64_t)>;

  PathMetas(fs::path base, std::uint64_t rows, std::uint64_t identity, PathOf path_of)
      : base_(std::move(base)), rows_(rows), identity_(identity), path_of_(std::move(path_of)) {}

  std::uint64_t rows() const override { return rows_; }
  std::vector<FieldSummary> fields() const override { return {{"path", rows_}}; }
  Json row(std::uint64_t row) const override { return {{"path", valid_utf8(path_of_(row))}}; }
  Place place(std::uint64_t row) const override { return {.file = base_ / path_of_(row), .row = row}; }
  std::uint64_t identity() const override { return identity_; }

  const fs::path& base() const { return base_; }
  const PathOf& path_of() const { return path_of_; }

 private:
  fs::path base_;
  std::uint64_t rows_;
  std::uint64_t identity_;
  PathOf path_of_;
};

Table table_of_files(std::string format, FolderContent content, const fs::path& source,
                     const std::shared_ptr<const PathMetas>& metas, const OpenOptions& options,
                     const std::string& part = "") {
  const RowFiles files{
      .source = fs::absolute(source),
      .key = part.empty() ? "listed" : "listed " + part,
      .base = fs::absolute(metas->base() / "."),
      .metas = metas,
      .file_of = [metas](std::uint64_t row) { return FileRef{.path = metas->path_of()(row)}; }};
  Table table{.format = std::move(format), .metas = metas, .group_field = "path"};
  if (content == FolderContent::kAudio) {
    table.columns = {{"audio", [files, options] { return open_audio_files(files, {}, options); }}};
  } else if (content == FolderContent::kText) {
    table.columns = {{"text", [files, options] { return open_text_files(files, options); }}};
  } else {
    table.columns = array_columns("*", files, options);
  }
  return table;
}

[[noreturn]] void throw_no_data(const std::string& folder, const FolderListing& listing) {
  const std::string file = listing.foreign_file();
  if (const std::optional<ForeignFormat> format = foreign_format_of(file, "")) {
    throw DataError(
        {.file = folder},
        fmt::format("holds no audio files, and {} is {}, which shardwave does not open", file, format->name),
        std::string(format->remedy));
  }
  throw DataError({.file = folder}, "holds no audio files",
                  "name a folder with audio in it, or the manifest, HDF5 file or tars that hold the data");
}

Table open_folder(const std::string& folder, const FolderListing& listing, const OpenOptions& options) {
  listing.warn_of_doubts(folder, options.observer);
  if (listing.content() == FolderContent::kNothing || listing.content() == FolderContent::kTars)
    throw_no_data(folder, listing);
  for (const char* name : {"metadata.csv", "metadata.jsonl"}) {
    if (const fs::path table = fs::path(folder) / name; stamp_of(table)) {
      options.observer.warn(
          fmt::format("{} is not read; name it as the source to get its fields", table.native()));
    }
  }
  const auto path_of = [listing](std::uint64_t row) { return std::string(listing.path(row)); };
  return table_of_files("folder", listing.content(), folder,
                        std::make_shared<PathMetas>(folder, listing.size(), listing.identity(), path_of),
                        options, listing.part());
}

Table open_single_file(const Candidate& candidate, const OpenOptions& options) {
  const fs::path file = candidate.path;
  const bool holds_arrays = has_array_suffix(candidate.path) ||
                            (is_array_file(candidate.head) && !has_audio_suffix(candidate.path));
  const auto name_of_file = [name = file.filename().string()](std::uint64_t) { return name; };
  const fs::path folder = file.has_parent_path() ? file.parent_path() : ".";
  return table_of_files(holds_arrays ? "array file" : "audio file",
                        holds_arrays ? FolderContent::kArrays : FolderContent::kAudio, file,
                        std::make_shared<PathMetas>(folder, 1, checksum(name_of_file(0)), name_of_file),
                        options);
}

}  // namespace

std::optional<Source> recognise_audio(const Candidate& candidate, const OpenOptions& options) {
  if (candidate.kind == Candidate::Kind::kMissing) return std::nullopt;
  if (candidate.kind == Candidate::Kind::kFile)
    return Source{.open_split = [candidate, options] { return open_single_file(candidate, options); }};
  const FolderListing listing(candidate.path, options);
  const auto open = [folder = candidate.path, listing, options] {
    return open_folder(folder, listing, options);
  };
  return with_splits_of({.open_split = open}, candidate.path, listing, options);
}

Source with_splits_of(Source source, const std::string& folder, const FolderListing& listing,
                      const OpenOptions& options) {
  source.splits = listing.splits();
  if (listing.part().empty()) return source;
  source.open_split = [open = std::move(source.open_split), folder, listing, observer = options.observer] {
    listing.warn_of_unassigned(folder, observer);
    Table table = open();
    table.old_rows_option =
        table.old_rows_option.empty() ? option("split", "all") : option("old_reading", "true");
    return table;
  };
  return source;
}

}  // namespace shardwave
