#include "shardwave/dataio/columns/pattern_columns.h"

#include <fmt/core.h>

#include "shardwave/dataio/arrays/array_file.h"
#include "shardwave/dataio/audio/audio_file.h"
#include "shardwave/dataio/columns/array_files.h"
#include "shardwave/dataio/columns/audio_files.h"
#include "shardwave/dataio/columns/example_file.h"
#include "shardwave/dataio/columns/name_pattern.h"
#include "shardwave/dataio/columns/span_fields.h"
#include "shardwave/dataio/columns/text_files.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/table/file_names.h"

namespace shardwave {
namespace {

bool reads_as_text(const ByteSourcePtr& file) {
  try {
    read_whole_text(file);
    return true;
  } catch (const DataError&) {
    return false;
  }
}

LazyColumn audio_column(const std::string& name, const FilePatterns& shared, const RowFiles& files,
                        const OpenOptions& options) {
  if (shared.mixture && !options.old_reading) {
    return {name, [files, open_mixture = shared.mixture, options] {
              const std::shared_ptr<const ExcerptColumn> mixture = open_mixture();
              return open_audio_files(files, mixture ? spans_of_stems(mixture) : RowSpans{}, options);
            }};
  }
  TimeReading reading = shared.times;
  if (!shared.has_own_times || options.old_reading) reading.among.emplace();
  const bool is_main = name == "audio";
  const SpanFields fields(files.metas, files.source,
                          is_main || !options.old_reading ? options.fields : FieldNames{}, reading);
  const bool was_whole = !is_main || !options.fields.names_times();
  return {name, [files, spans = (is_main ? fields : fields.without_channels()).spans(was_whole), options] {
            return open_audio_files(files, spans, options);
          }};
}

/// The columns of files that are like `example`. Throws DataError if it is damaged or of no known kind.
ExampleColumns columns_like(const ByteSourcePtr& example, const std::string& name, const FilePatterns& shared,
                            const RowFiles& files, const OpenOptions& options) {
  const std::string& path = example->name();
  if (has_array_suffix(path) || (is_array_file(example->read_text(0, 64)) && !has_audio_suffix(path)))
    return array_columns_like(example, name, files, options);
  // Scanning long audio is slow, so a file whose name says audio is left to the index.
  if (!has_audio_suffix(path)) {
    if (lower_case(path).ends_with(".txt") || reads_as_text(example))
      return {.columns = {{name, [files, options] { return open_text_files(files, options); }}}};
    scan_audio(example);
  }
  return {.columns = {audio_column(name, shared, files, options)}};
}

/// Files that go by number belong to other rows once a line is deleted, and only their count shows it.
void warn_of_surplus(const NamePattern& pattern, const FilePatterns& files, const Observer& observer) {
  const std::string surplus = files.base / pattern.file_of(*files.metas, files.metas->rows());
  if (!is_offered(surplus)) return;
  observer.warn(fmt::format("{} exists, but the {} rows count from 0; check that rows and files still match",
                            surplus, files.metas->rows()));
}

std::vector<LazyColumn> columns_of_pattern(const std::string& name, const std::string& text,
                                           const FilePatterns& files, const OpenOptions& options) {
  const NamePattern pattern(text);
  pattern.check_fields(*files.metas);
  if (pattern.counts_rows()) warn_of_surplus(pattern, files, options.observer);
  // The key leaves the member out, so that the members of one file share an index and a place in the cache.
  const RowFiles row_files{
      .source = files.source,
      .key = fmt::format("pattern {} {} {}", options.split, pattern.file_part(),
                         files.metas->skipped_rows_key()),
      .base = files.base,
      .metas = files.metas,
      .file_of = [pattern, metas = files.metas](
                     std::uint64_t row) { return FileRef{.path = pattern.file_of(*metas, row)}; },
      .identity_prefix = files.identity_prefix};
  if (pattern.member().empty()) {
    return columns_by_example(row_files, 0, options.observer, [&](const ByteSourcePtr& example) {
      return columns_like(example, name, files, row_files, options);
    });
  }
  return {{name, [row_files, member = pattern.member(), options] {
             return open_array_files(row_files, member, options);
           }}};
}

}  // namespace

std::map<std::string, std::vector<LazyColumn>> pattern_columns(
    FilePatterns& files, const std::map<std::string, std::string>& patterns, const OpenOptions& options) {
  std::map<std::string, std::vector<LazyColumn>> columns;
  if (const auto audio = patterns.find("audio"); audio != patterns.end()) {
    columns["audio"] = columns_of_pattern("audio", audio->second, files, options);
    files.mixture = share_mixture(columns["audio"]);
  }
  for (const auto& [name, pattern] : patterns) {
    if (name != "audio") columns[name] = columns_of_pattern(name, pattern, files, options);
  }
  return columns;
}

}  // namespace shardwave
