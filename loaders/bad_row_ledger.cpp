#include "shardwave/loaders/bad_row_ledger.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/row_list.h"

namespace shardwave {

BadRowLedger::BadRowLedger(const LoaderSettings& settings) : settings_(settings) {
  if (!settings.options.bad_row_log.empty()) check_log();
  std::vector<BadRow> left_out;
  for (std::size_t index = 0; index < settings.sources.size(); ++index) {
    const OpenSource& source = settings.sources[index];
    const RowSet& rows = source.kept.unreadable();
    for (std::uint64_t i = 0; source.kept.leaves_out_unreadable() && i < rows.size(); ++i)
      left_out.push_back({.source = index, .row = rows[i], .fault = source.fault_of(rows[i])});
  }
  enter(left_out, std::nullopt);
}

/// A log that cannot be written should not come to light days into a run. It appears with its first line.
void BadRowLedger::check_log() {
  require_writable_place(settings_.options.bad_row_log);
  std::filesystem::path path = std::filesystem::absolute(settings_.options.bad_row_log);
  if (stamp_of(path)) {
    read_news(open_log());
    return;
  }
  while (!stamp_of(path)) path = path.parent_path();
  if (::access((path / ".").c_str(), W_OK) != 0)
    throw_system_error(settings_.options.bad_row_log, "create it", errno);
}

File BadRowLedger::open_log() const {
  const std::filesystem::path& path = settings_.options.bad_row_log;
  if (path.has_parent_path()) make_folders(path.parent_path());
  File log(path, O_RDWR | O_CREAT);
  if (!log.lock(std::chrono::minutes(1)))
    throw IoError({.file = path}, "another process has held it for a minute",
                  "end that one, or choose another bad_row_log");
  return log;
}

std::string BadRowLedger::key_of(const Json& entry) {
  return to_text(Json::array({entry.value("source", Json()), entry.value("split", Json()),
                              entry.value("metas", Json()), entry.value("row", Json())}));
}

void BadRowLedger::read_news(const File& log) {
  const std::uint64_t size = log.stamp().size;
  if (size < bytes_read_) bytes_read_ = 0;
  std::string text(size - bytes_read_, '\0');
  log.read(bytes_read_, std::as_writable_bytes(std::span(text)));
  const auto refuse = [&] {
    throw UsageError({.file = log.path()}, "is not a log of bad rows", "choose another bad_row_log");
  };
  std::size_t start = 0;
  for (std::size_t end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1) {
    const std::string_view line = trimmed(std::string_view(text).substr(start, end - start));
    if (line.empty()) continue;
    const Json entry = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!entry.is_object() || !entry.contains("row") || !entry.contains("version")) refuse();
    known_.insert(key_of(entry));
  }
  bytes_read_ += start;
  if (start == text.size()) return;
  // A writer was killed in mid-line.
  constexpr std::string_view kOpening = R"({"version":)";
  if (!kOpening.starts_with(std::string_view(text).substr(start, kOpening.size()))) refuse();
  log.truncate(bytes_read_);
}

Json BadRowLedger::entry_for(const BadRow& bad, std::optional<std::int64_t> step) const {
  Json entry = row_list_entry(settings_.source(bad.source).dataset, bad.row);
  if (bad.source >= settings_.sources.size()) {
    entry[kPartnerSourceKey] = bad.source - settings_.sources.size();
  } else if (settings_.sources.size() > 1) {
    entry["source"] = bad.source;
  }
  if (step) {
    entry["step"] = *step;
    entry["slot"] = bad.slot;
    entry["substitute"] = bad.substitute ? Json(*bad.substitute) : Json();
  }
  entry["file"] = valid_utf8(bad.fault.place().file);
  entry["finding"] = valid_utf8(bad.fault.finding());
  return entry;
}

void BadRowLedger::enter(const Batch& batch) {
  enter(batch.bad_rows, batch.step);
  // An evaluation masks its bad rows, and would otherwise go through all of them.
  has_had_good_row_ = has_had_good_row_ || std::ranges::max(batch["row"].values<std::int64_t>()) >= 0;
  if (has_had_good_row_) return;
  for (const BadRow& bad : batch.bad_rows) {
    if (++bad_from_the_start_ < kMostBadInARow) continue;
    throw DataError(bad.fault.place(),
                    fmt::format("{}, and all rows before it are bad too", bad.fault.finding()),
                    bad.fault.remedy());
  }
}

void BadRowLedger::enter(std::span<const BadRow> rows, std::optional<std::int64_t> step) {
  if (rows.empty()) return;
  const LoaderOptions& options = settings_.options;
  std::vector<const BadRow*> fresh;
  {
    const std::optional<File> log = options.bad_row_log.empty() ? std::nullopt : std::optional(open_log());
    if (log) read_news(*log);
    std::string lines;
    for (const BadRow& bad : rows) {
      const Json entry = entry_for(bad, step);
      const bool is_fresh = known_.insert(key_of(entry)).second;
      if (is_fresh) fresh.push_back(&bad);
      if (is_fresh || step) lines += to_text(entry) + '\n';
    }
    if (log) log->write(bytes_read_, bytes_of(lines));
  }
  if (std::cmp_greater(known_.size(), options.bad_row_budget)) {
    const DataError& last = (fresh.empty() ? rows.back() : *fresh.back()).fault;
    throw DataError(
        last.place(),
        fmt::format("{}, which makes {} bad rows with a {} of {}", last.finding(), known_.size(),
                    option("bad_row_budget"), options.bad_row_budget),
        options.bad_row_log.empty()
            ? "mend or exclude them, or raise the budget"
            : fmt::format("raise the budget, or mend or exclude the rows in {} and start a new log",
                          options.bad_row_log.native()));
  }
  for (const BadRow* bad : fresh) {
    options.observer.warn(
        printable(fmt::format("{}: {}; {}", to_string(bad->fault.place()), bad->fault.finding(),
                              bad->substitute ? "another row takes its place" : "it is left out")));
  }
}

}  // namespace shardwave
