#pragma once

#include <fcntl.h>
#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/random.h"
#include "shardwave/dataio/formats/shard/shard_format.h"
#include "shardwave/loaders/loader.h"

namespace shardwave::test {

inline constexpr int kRanks = 1024;
inline constexpr std::int64_t kSlots = 8192;

/// Sources and the options to load them with.
struct Workload {
  std::vector<std::string> sources;
  LoaderOptions options{.global_batch_size = kSlots, .world_size = kRanks, .threads = 1};

  Loader open(int rank) const {
    std::vector<LoaderSource> mixture;
    mixture.reserve(sources.size());
    for (const std::string& source : sources) mixture.push_back({Dataset(source)});
    LoaderOptions own = options;
    own.rank = rank;
    return {mixture, own};
  }
};

/// Writes datasets whose values are holes in sparse files, so that only their metas take room.
struct SparseData {
  static constexpr int kRateHz = 50;
  static constexpr int kCodebooks = 8;

  std::filesystem::path folder;
  std::uint64_t rows = 0;
  /// Of uint16 codes.
  std::uint64_t frames = 1000;
  std::uint64_t shard_count = 250;

  std::uint64_t row_bytes() const { return frames * kCodebooks * 2; }

  Workload memmap() const { return {{describe("memmap", {{"columns", {{"codes", codes()}}}})}}; }

  Workload mixture() const {
    const SparseData few{folder / "few", 20'000, frames};
    return {{memmap().sources[0], few.memmap().sources[0]}};
  }

  Workload waveforms() const { return as_waveforms("waveforms", Json::object(), codes()); }

  Workload uneven_waveforms() const {
    Json column = codes();
    column["length_field"] = "frames";
    return as_waveforms("uneven", {{"metas", metas()}}, column);
  }

  Workload with_metas() const {
    Json column = codes();
    column["length_field"] = "frames";
    Workload workload{{describe("metas", {{"metas", metas()}, {"columns", {{"codes", column}}}})}};
    workload.options.seconds = seconds();
    workload.options.text_fields = {"lang"};
    return workload;
  }

  Workload filtered() const {
    Workload workload = with_metas();
    workload.options.where = {"lang=en"};
    return workload;
  }

  /// Without every tenth row.
  Workload excluding() const {
    Workload workload = memmap();
    workload.options.exclude = folder / "excluded.txt";
    std::ofstream list(workload.options.exclude);
    for (std::uint64_t row = 0; row < rows; row += 10) list << row << '\n';
    return workload;
  }

  Workload buckets() const {
    Workload workload = with_metas();
    workload.options.global_batch_size.reset();
    workload.options.global_batch_seconds = 2 * kRanks * seconds();
    workload.options.batch_multiple = kRanks;
    return workload;
  }

  Workload by_duration() const {
    Workload workload = with_metas();
    workload.options.seconds = seconds() / 2;
    workload.options.by_duration = true;
    return workload;
  }

  /// `count` divides the rows. All shards are links to one file.
  Workload shards(std::uint64_t count) const {
    const std::uint64_t cell_checksum = checksum(std::string(row_bytes(), '\0'));
    std::vector<ShardEntry> entries(rows / count);
    for (std::size_t i = 0; i < entries.size(); ++i)
      entries[i] = {i * row_bytes(), row_bytes(), cell_checksum};
    const Bytes table = std::as_bytes(std::span(entries));
    const ShardFooter footer{.rows = entries.size(), .entries_checksum = checksum(table)};
    const std::string name = fmt::format("shards-{}", count);
    make_folders(folder / name);
    const File shard(folder / name / "shard", O_RDWR | O_CREAT);
    shard.write(entries.size() * row_bytes(), table);
    shard.write(shard.stamp().size, record_bytes(footer));
    std::vector<ShardInfo> list;
    for (std::uint64_t i = 0; i < count; ++i) {
      list.push_back({fmt::format("{}/train-{:05}.codes.shard", name, i), entries.size(), shard.stamp().size,
                      to_hex(footer.entries_checksum)});
      std::filesystem::create_hard_link(shard.path(), folder / list.back().path);
    }
    const Json column{{"storage", "shards"},
                      {"encoding", "raw"},
                      {"dtype", "uint16"},
                      {"shape", {frames, kCodebooks}},
                      {"shards", list}};
    // They are listed as a prepared dataset's are, but never read.
    const Json packed_metas{{"storage", "shards"}, {"fields", Json::object()}, {"shards", list}};
    return {{describe(name, {{"metas", packed_metas}, {"columns", {{"codes", column}}}})}};
  }

  double seconds() const { return static_cast<double>(frames) / kRateHz; }

  Json codes() const {
    make_folders(folder);
    if (!stamp_of(folder / "codes")) File(folder / "codes", O_RDWR | O_CREAT).truncate(rows * row_bytes());
    return {{"storage", "memmap"},
            {"path", "codes"},
            {"dtype", "uint16"},
            {"shape", {frames, kCodebooks}},
            {"rate", kRateHz}};
  }

  /// Three rows in four are English, and lengths spread over the upper half.
  const char* metas() const {
    if (stamp_of(folder / "rows.jsonl")) return "rows.jsonl";
    std::ofstream lines(folder / "rows.jsonl");
    for (std::uint64_t row = 0; row < rows; ++row) {
      lines << fmt::format("{{\"lang\":\"{}\",\"frames\":{}}}\n", row % 4 == 0 ? "de" : "en",
                           frames - RandomKey(row).below(frames / 2));
    }
    return "rows.jsonl";
  }

  Workload as_waveforms(const std::string& name, Json split, Json column) const {
    column.update({{"dtype", "int16"}, {"shape", {kCodebooks, frames}}, {"time_axis", 1}});
    split["columns"]["waveform"] = std::move(column);
    Workload workload{{describe(name, split)}};
    workload.options.sample_rate = kRateHz;
    workload.options.seconds = seconds();
    return workload;
  }

  std::string describe(const std::string& name, const Json& split) const {
    const std::filesystem::path file = folder / (name + ".json");
    if (!stamp_of(file))
      std::ofstream(file) << to_text(
          {{"format", "shardwave-dataset"}, {"version", 1}, {"splits", {{"train", split}}}}, 2);
    return file;
  }
};

struct WorkloadKind {
  const char* name;
  /// Otherwise no pass over the rows is ever needed.
  bool has_index;
  Workload (*make)(const SparseData&);
};

inline constexpr auto kWorkloadKinds = std::to_array<WorkloadKind>({
    {"memmap", false, [](const SparseData& data) { return data.memmap(); }},
    {"mixture", false, [](const SparseData& data) { return data.mixture(); }},
    {"waveforms", false, [](const SparseData& data) { return data.waveforms(); }},
    {"uneven_waveforms", true, [](const SparseData& data) { return data.uneven_waveforms(); }},
    {"shards", true, [](const SparseData& data) { return data.shards(data.shard_count); }},
    {"metas", true, [](const SparseData& data) { return data.with_metas(); }},
    {"where", true, [](const SparseData& data) { return data.filtered(); }},
    {"exclude", true, [](const SparseData& data) { return data.excluding(); }},
    {"buckets", true, [](const SparseData& data) { return data.buckets(); }},
    {"by_duration", true, [](const SparseData& data) { return data.by_duration(); }},
});

}  // namespace shardwave::test
