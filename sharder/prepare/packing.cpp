#include <fmt/core.h>

#include <map>
#include <utility>

#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/io/retrying_storage.h"
#include "shardwave/sharder/cache/verifying_storage.h"
#include "shardwave/sharder/prepare/fingerprints.h"
#include "shardwave/sharder/prepare/relay.h"
#include "shardwave/sharder/prepare/row_encoder.h"
#include "shardwave/sharder/prepare/steps.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kMostUnwrittenBytes = 1U << 25U;

struct Task {
  std::uint64_t part = 0;
  PlannedRow planned;
  bool ends_part = false;
};

struct Outcome {
  Task task;
  EncodedRow row;
  std::optional<DataError> fault;
  std::optional<RowKeys> keys;
  std::optional<std::uint64_t> content;

  std::uint64_t bytes() const {
    constexpr std::uint64_t kMetasAndRest = 1U << 14U;
    std::uint64_t total = kMetasAndRest;
    for (const EncodedCell& cell : row.cells) total += cell.bytes.size();
    return total;
  }
};

std::optional<std::uint64_t> encoded_content_of(const SourceSplit& split, const EncodedRow& row) {
  RunningChecksum content;
  bool has_any = false;
  for (std::size_t i = 0; i < row.cells.size(); ++i) {
    if (split.columns()[i].text != nullptr) continue;
    has_any = true;
    content.add(record_bytes(row.cells[i].format));
    if (row.cells[i].form != SampleForm()) content.add(record_bytes(row.cells[i].form));
    row.cells[i].bytes.for_each_chunk([&](Bytes bytes) { content.add(bytes); });
  }
  return has_any ? std::optional(content.value()) : std::nullopt;
}

/// Takes the outcomes of one part in order, and deals its rows to the splits.
class PartWriter {
 public:
  PartWriter(const Job& job, std::uint64_t part, const SourceSplit& split)
      : job_(job), part_(part), split_(split) {}

  void take(const Outcome& outcome, const std::unordered_set<std::uint64_t>& packed) {
    const std::uint64_t row = outcome.task.planned.row;
    if (outcome.keys) record_["keys"].push_back(outcome.keys->row);
    if (outcome.keys && outcome.keys->media) record_["media"].push_back(*outcome.keys->media);
    if (outcome.fault) {
      reject(reject_bad_row(split_, row, *outcome.fault), outcome);
    } else if (outcome.row.loudest_db) {
      reject(rejection(split_, row, "silent",
                       fmt::format("its loudest 50 ms are at {:.1f} dB", *outcome.row.loudest_db)),
             outcome);
    } else if (outcome.content && packed.contains(*outcome.content)) {
      reject(rejection(split_, row, "duplicate", "equals a row that the dataset already has"), outcome);
    } else {
      const std::string name = outcome.row.belongs_to_val ? "val" : split_.name();
      const std::filesystem::path& folder = split_.options().is_flat() ? job_.work_folder() : job_.out();
      writers_.try_emplace(name, job_.fs(), folder, name, job_.number_of(part_), split_.column_names())
          .first->second.add(outcome.row.cells, &outcome.row.metas);
      clipped_samples_ += outcome.row.clipped_samples;
      if (outcome.content) record_["contents"].push_back(*outcome.content);
    }
  }

  void finish() {
    for (auto& [name, writer] : writers_) record_["splits"][name] = writer.commit();
    record_["clipped_samples"] = clipped_samples_;
    job_.finish(part_, record_);
  }

 private:
  void reject(Json line, const Outcome& outcome) {
    if (split_.options().segment_seconds) line["segment"] = outcome.task.planned.segment;
    record_["rejected"].push_back(std::move(line));
  }

  const Job& job_;
  std::uint64_t part_;
  const SourceSplit& split_;
  std::map<std::string, SplitWriter> writers_;
  Json record_{{"splits", Json::object()},
               {"rejected", Json::array()},
               {"keys", Json::array()},
               {"contents", Json::array()}};
  std::uint64_t clipped_samples_ = 0;
};

}  // namespace

void pack_parts(const Job& job, const std::vector<std::uint64_t>& parts,
                const std::vector<SourceSplit>& splits, const std::unordered_set<std::uint64_t>& packed) {
  const PrepareOptions& options = splits.front().options();
  const RetryingStorage retrying(local_storage(), options.source.observer);
  const VerifyingStorage storage(retrying);
  Progress progress{"preparing", "rows", 0, job.rows_in(parts)};
  const auto split_of = [&](const Task& task) -> const SourceSplit& {
    return splits[job.parts()[task.part].split];
  };

  const auto next_task = [&, next_part = parts.begin(), rows = std::vector<PlannedRow>(),
                          taken = std::size_t{0}]() mutable -> std::optional<Task> {
    if (taken == rows.size()) {
      if (next_part == parts.end()) return std::nullopt;
      rows = job.rows_of(*next_part++);
      taken = 0;
    }
    const PlannedRow planned = rows[taken++];
    return Task{*std::prev(next_part), planned, taken == rows.size()};
  };
  const auto encode = [&](const Task& task) {
    Outcome outcome{.task = task};
    try {
      WholeValues whole;
      outcome.row = encode_row(split_of(task), task.planned, storage, job.work_folder(), &whole);
      if (task.planned.segment == 0)
        outcome.keys = keys_of_row(split_of(task), task.planned.row, retrying, whole);
      if (options.dedupe) outcome.content = encoded_content_of(split_of(task), outcome.row);
    } catch (const DataError& fault) {
      outcome.fault = fault;
    }
    return outcome;
  };
  std::optional<PartWriter> writer;
  // Writing waits for the disk, and no core should stand idle meanwhile.
  Relay<Outcome> writing(kMostUnwrittenBytes, [&](const Outcome& outcome) {
    if (!writer) writer.emplace(job, outcome.task.part, split_of(outcome.task));
    writer->take(outcome, packed);
    ++progress.done;
    options.source.observer.progress(progress);
    if (!outcome.task.ends_part) return;
    writer->finish();
    writer.reset();
  });
  ordered_map(next_task, encode, [&](Outcome outcome) {
    const std::uint64_t bytes = outcome.bytes();
    writing.pass(std::move(outcome), bytes);
  });
  writing.finish();
}

}  // namespace shardwave
