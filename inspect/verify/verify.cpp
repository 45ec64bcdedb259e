#include "shardwave/inspect/verify/verify.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <unordered_set>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/dataio/options/given_options.h"
#include "shardwave/dataio/row_list.h"
#include "shardwave/inspect/rows/row_reading.h"
#include "shardwave/inspect/verify/row_checker.h"
#include "shardwave/inspect/verify/shard_files.h"
#include "shardwave/sharder/source/source_state.h"

namespace shardwave {
namespace {

/// Hashes with their rows, sorted.
class RowsByHash {
 public:
  RowsByHash() = default;
  RowsByHash(const std::vector<RowMarks>& marks, std::uint64_t RowMarks::* hash) {
    for (std::uint64_t row = 0; row < marks.size(); ++row) {
      if (marks[row].*hash != 0) rows_.emplace_back(marks[row].*hash, row);
    }
    std::ranges::sort(rows_);
  }

  std::optional<std::uint64_t> first_with(std::uint64_t hash) const {
    const auto found = std::ranges::lower_bound(rows_, std::pair(hash, std::uint64_t{0}));
    return found != rows_.end() && found->first == hash ? std::optional(found->second) : std::nullopt;
  }

 private:
  std::vector<std::pair<std::uint64_t, std::uint64_t>> rows_;
};

struct Split {
  RowChecker checker;
  /// Of a source that is only compared with.
  bool is_foreign = false;
  std::vector<bool> is_listed;
  std::vector<RowMarks> marks;
  RowsByHash contents;
  RowsByHash recordings;

  const Dataset& dataset() const { return checker.dataset(); }
};

void check_options(VerifyOptions options) {
  VerifyOptions defaults;
  const GivenOptions given(options_of(options), to_json(options_of(defaults)));
  for (const char* id : {"codebook_size", "against"}) given.needs(id, {"deep"});
}

class Verifier {
 public:
  explicit Verifier(const VerifyOptions& options) : options_(options) {
    if (!options.list.empty()) list_.emplace(real_file_system(), options.list);
  }

  VerifyResult run(const std::string& source) && {
    OpenOptions open = options_.source;
    open.recheck = true;
    for (const std::string& name : options_.split ? std::vector{*options_.split} : splits_of(source, open)) {
      open.split = name;
      open_own(source, open);
    }
    check_token_columns();
    for (const std::string& other : options_.against) open_foreign(other, open);
    for (Split& split : splits_) check_rows(split);
    for (std::size_t i = 0; i < splits_.size() && options_.deep; ++i) compare_rows(i);
    if (list_) list_->commit();
    for (auto& [kind, findings] : kept_) std::ranges::move(findings, std::back_inserter(result_.findings));
    return std::move(result_);
  }

 private:
  void open_own(const std::string& source, const OpenOptions& open) {
    std::vector<Finding> findings;
    try {
      Split& split = splits_.emplace_back(Split{.checker = {Dataset(source, open), options_, findings}});
      split.is_listed.resize(split.dataset().rows());
      result_.rows += split.dataset().rows();
    } catch (const DataError& fault) {
      findings.push_back(
          {FaultKind::kUnreadable, open.split, "", fault.place(), fault.finding(), fault.remedy()});
    }
    if (findings.empty()) return;
    is_whole_ = false;
    const std::vector<Finding> lost = find_lost_shards(source, open.split);
    for (const Finding& finding : lost) add(finding);
    for (const Finding& finding : findings) {
      const auto is_same = [&](const Finding& shard) { return shard.place.file == finding.place.file; };
      if (std::ranges::none_of(lost, is_same)) add(finding);
    }
  }

  void open_foreign(const std::string& source, const OpenOptions& open) {
    for (const Dataset& dataset : open_splits(source, open)) {
      std::vector<Finding> findings;
      splits_.push_back({.checker = {dataset, options_, findings}, .is_foreign = true});
      if (!findings.empty()) throw DataError(findings[0].place, findings[0].finding, findings[0].remedy);
    }
  }

  void check_token_columns() {
    std::set<std::string>& columns = result_.unchecked_tokens;
    for (const Split& split : splits_) {
      for (const std::string& name : split.checker.token_columns()) columns.insert(name);
    }
    const std::vector<std::string> known(columns.begin(), columns.end());
    for (const auto& [name, size] : options_.codebook_sizes) {
      if (columns.erase(name) == 0 && is_whole_)
        throw UsageError(
            {}, fmt::format("{} names '{}', which is no column of tokens", option("codebook_size"), name),
            suggest(name, known));
    }
    if (!options_.deep || options_.ignore.contains(FaultKind::kTokenRange)) columns.clear();
  }

  void check_rows(Split& split) {
    const std::uint64_t rows = split.dataset().rows();
    const Observer& observer = options_.source.observer;
    const std::uint64_t grain = rows_per_task(rows, split.checker.stored_bytes());
    const std::uint64_t lead =
        grain * static_cast<std::uint64_t>(tbb::this_task_arena::max_concurrency() + 1);
    std::uint64_t unmarked = 0;
    ordered_for(
        rows, grain,
        [&](std::uint64_t row) {
          // Threads that take turns in a file defeat the kernel's own read-ahead.
          if (row % grain == 0) split.checker.read_ahead(row + lead, grain);
          return split.checker.check(row);
        },
        [&](std::uint64_t row, const RowVerdict& verdict) {
          if (row % grain == 0 || row + 1 == rows) observer.progress({"verifying", "rows", row + 1, rows});
          if (options_.deep) split.marks.push_back(verdict.marks);
          unmarked += verdict.marks.content == 0 ? 1 : 0;
          take(verdict, split);
        });
    if (split.is_foreign && unmarked > 0) {
      observer.warn(fmt::format("{}: {} of {} rows are unreadable or all zeros, and were not compared",
                                split.dataset().source(), unmarked, rows));
    }
    split.contents = {split.marks, &RowMarks::content};
    split.recordings = {split.marks, &RowMarks::recording};
  }

  void take(const RowVerdict& verdict, Split& split) {
    if (!split.is_foreign) result_.checksummed_bytes += verdict.checksummed_bytes;
    for (const Finding& finding : verdict.findings) {
      // A foreign row that was not read may hide a leak.
      if (!split.is_foreign || finding.kind == FaultKind::kReadFailed) add(finding, &split);
    }
  }

  /// A leak is the fault of the side that can best spare the row: train, or else the later split.
  bool yields_to(std::size_t own, std::size_t other) const {
    if (other == own || splits_[other].is_foreign) return other != own;
    return splits_[own].dataset().split() == "train" ||
           (splits_[other].dataset().split() != "train" && other < own);
  }

  void compare_rows(std::size_t own) {
    Split& split = splits_[own];
    for (std::uint64_t row = 0; row < split.marks.size() && !split.is_foreign; ++row) {
      const RowMarks& marks = split.marks[row];
      const auto report = [&](FaultKind kind, std::string finding, const char* remedy) {
        add({kind, split.dataset().split(), "", split.checker.place_of(row), std::move(finding), remedy},
            &split);
      };
      if (const auto first = split.contents.first_with(marks.content); first && *first != row) {
        report(FaultKind::kDuplicate,
               fmt::format("equals row {}{}", *first, elsewhere(split, row, split, *first)),
               "exclude it, or prepare with --dedupe");
      }
      for (std::size_t i = 0; i < splits_.size(); ++i) {
        const Split& other = splits_[i];
        if (!yields_to(own, i)) continue;
        const auto equal = other.contents.first_with(marks.content);
        const auto related = equal ? equal : other.recordings.first_with(marks.recording);
        if (!related) continue;
        report(
            FaultKind::kLeak,
            fmt::format("{} row {} of {}{}", equal ? "equals" : "comes from the same recording as", *related,
                        other.is_foreign ? other.dataset().source() : "'" + other.dataset().split() + "'",
                        elsewhere(split, row, other, *related)),
            "exclude it, or the held-out scores will be too good");
        break;
      }
    }
  }

  /// Names the other row's file, unless it is the row's own.
  static std::string elsewhere(const Split& split, std::uint64_t row, const Split& other,
                               std::uint64_t other_row) {
    const std::string file = other.checker.place_of(other_row).file;
    return file == split.checker.place_of(row).file ? "" : ", in " + file;
  }

  void add(const Finding& finding, Split* split = nullptr) {
    if (options_.ignore.contains(finding.kind)) return;
    if (finding.kind == FaultKind::kBlemish) {
      const bool is_new = blemished_files_.insert(checksum(finding.place.file)).second;
      if (is_new && ++result_.blemished_files <= options_.limit) result_.blemishes.push_back(finding);
      return;
    }
    if (++result_.counts[finding.kind] <= options_.limit) kept_[finding.kind].push_back(finding);
    // A failed read says nothing about the row.
    if (split == nullptr || finding.kind == FaultKind::kReadFailed) return;
    const std::uint64_t row = finding.place.row.value();
    if (!split->is_listed[row]) ++result_.listed_rows;
    split->is_listed[row] = true;
    if (!list_) return;
    Json line = row_list_entry(split->dataset(), row);
    line["kind"] = name_of(finding.kind);
    line["file"] = valid_utf8(finding.place.file);
    line["finding"] = valid_utf8(finding.finding);
    list_->append(bytes_of(to_text(line) + "\n"));
  }

  const VerifyOptions& options_;
  std::optional<AtomicFile> list_;
  std::deque<Split> splits_;
  /// All splits and columns could be opened.
  bool is_whole_ = true;
  std::map<FaultKind, std::vector<Finding>> kept_;
  /// The hashes of their names.
  std::unordered_set<std::uint64_t> blemished_files_;
  VerifyResult result_;
};

}  // namespace

OptionTable options_of(VerifyOptions& options) {
  return {{options.deep, "deep", "Also decode everything, and compare rows with each other"},
          {options.codebook_sizes,
           "codebook_size",
           "With --deep: that column's tokens must be from 0 to N-1",
           {.least = 1}},
          {options.against,
           "against",
           "With --deep: a held-out source whose rows must not be here",
           {.is_repeated = true}}};
}

std::uint64_t VerifyResult::faults() const {
  std::uint64_t sum = 0;
  for (const auto& [kind, count] : counts) sum += count;
  return sum - failed_reads();
}

std::uint64_t VerifyResult::failed_reads() const {
  const auto found = counts.find(FaultKind::kReadFailed);
  return found == counts.end() ? 0 : found->second;
}

VerifyResult verify_source(const std::string& source, const VerifyOptions& options) {
  check_options(options);
  return Verifier(options).run(source);
}

void to_json(Json& json, const VerifyResult& result) {
  json = {{"ok", result.counts.empty()},
          {"rows", result.rows},
          {"checksummed_bytes", result.checksummed_bytes},
          {"faults", result.faults()},
          {"failed_reads", result.failed_reads()},
          {"counts", Json::object()},
          {"listed_rows", result.listed_rows},
          {"unchecked_tokens", result.unchecked_tokens},
          {"findings", result.findings},
          {"blemished_files", result.blemished_files},
          {"blemishes", result.blemishes}};
  for (const auto& [kind, count] : result.counts) json["counts"][std::string(name_of(kind))] = count;
}

}  // namespace shardwave
