#include "shardwave/dataio/formats/shard/shard_set.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/waiting_work.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/index/spot_check.h"

namespace shardwave {
namespace {

struct RowRecord {
  ShardEntry entry;
  SampleForm form;
  std::uint64_t shard = 0;
  /// In its shard.
  std::uint64_t cells_before = 0;
  std::uint64_t bytes_before = 0;
};

[[noreturn]] void throw_damaged(const ShardInfo& shard, const std::string& finding) {
  throw DataError({.file = shard.path}, finding, "copy it again, or prepare the dataset anew");
}

void check_size(const ShardInfo& shard) {
  const std::optional<FileStamp> stamp = stamp_of(shard.path);
  if (!stamp) throw_damaged(shard, "this shard is missing");
  if (stamp->size != shard.bytes) {
    throw_damaged(shard, fmt::format("has {} bytes, but dataset.json lists {}", stamp->size, shard.bytes));
  }
}

ShardFooter read_footer(const ByteSource& file) {
  ShardFooter footer{.magic = 0};
  if (file.size() >= sizeof footer)
    file.read(file.size() - sizeof footer, std::as_writable_bytes(std::span(&footer, 1)));
  return footer;
}

std::vector<RowRecord> read_entries(const ShardInfo& shard) {
  check_size(shard);
  const ByteSourcePtr file = open_file(shard.path);
  const ShardFooter footer = read_footer(*file);
  if (footer.magic != ShardFooter::kMagic) throw_damaged(shard, "does not end like a shard");
  if (footer.version > ShardFooter::kVersion) {
    throw DataError({.file = shard.path},
                    fmt::format("shard version {} is newer than version {}, the newest this shardwave reads",
                                footer.version, ShardFooter::kVersion),
                    "upgrade shardwave");
  }
  const bool has_forms = footer.version != ShardFooter::kVersionWithoutForms;
  const std::uint64_t row_bytes = sizeof(ShardEntry) + (has_forms ? sizeof(SampleForm) : 0);
  if (footer.rows != shard.rows || footer.rows > (shard.bytes - sizeof footer) / row_bytes) {
    throw_damaged(shard, fmt::format("claims {} rows, but dataset.json lists {}", footer.rows, shard.rows));
  }
  const std::uint64_t cells_end = shard.bytes - sizeof footer - (footer.rows * row_bytes);
  const std::string table = file->read_text(cells_end, footer.rows * row_bytes);
  if (checksum(table) != footer.entries_checksum || to_hex(footer.entries_checksum) != shard.checksum) {
    throw_damaged(shard, "its table of rows does not match its checksum");
  }
  std::vector<RowRecord> records(footer.rows);
  for (std::size_t row = 0; row < records.size(); ++row) {
    ShardEntry& entry = records[row].entry;
    SampleForm& form = records[row].form;
    std::memcpy(&entry, &table[row * sizeof entry], sizeof entry);
    if (has_forms)
      std::memcpy(&form, &table[(footer.rows * sizeof entry) + (row * sizeof form)], sizeof form);
    if (entry.offset > cells_end || entry.size > cells_end - entry.offset)
      throw_damaged(shard, "a row lies outside it");
  }
  return records;
}

void add_clip(AudioSummary& summary, const ShardEntry& entry, const ShardInfo& shard,
              const std::string& codec) {
  const AudioFormat format{entry.frames, entry.sample_rate_hz, entry.channels};
  check_audio_format(format, shard.path);
  const std::uint64_t width = sample_bytes_of(entry);
  const std::string_view own = name_of(width == 2 ? CellEncoding::kPcm16 : CellEncoding::kFloat32);
  const bool fills_cell =
      width * static_cast<std::uint64_t>(format.frames) * static_cast<std::uint64_t>(format.channels) ==
      entry.size;
  if ((width != 2 && width != 4) || !fills_cell || (codec != own && codec != name_of(CellEncoding::kPcm)))
    throw_damaged(shard, fmt::format("its rows are not {}, as dataset.json says", codec));
  summary.add(format, own);
}

/// Gives `take` the shards' tables in order. Many are read at once, since a store makes each wait.
void for_each_table(const std::vector<ShardInfo>& shards,
                    const std::function<void(std::uint64_t shard, const std::vector<RowRecord>&)>& take) {
  constexpr std::uint64_t kRowsAtOnce = 1U << 19U;
  for (std::size_t first = 0, end = 0; first < shards.size(); first = end) {
    for (std::uint64_t rows = 0; end < shards.size() && rows < kRowsAtOnce;) rows += shards[end++].rows;
    std::vector<std::vector<RowRecord>> tables(end - first);
    for_each_waiting(tables.size(), [&](std::uint64_t i) { tables[i] = read_entries(shards[first + i]); });
    for (std::size_t i = 0; i < tables.size(); ++i) take(first + i, tables[i]);
  }
}

Json write_rows(IndexWriter& writer, const std::vector<ShardInfo>& shards, const std::string& codec) {
  SectionWriter& rows = writer.section("rows");
  AudioSummary summary;
  std::uint64_t bytes = 0;
  std::uint64_t smallest = UINT64_MAX;
  std::uint64_t largest = 0;
  for_each_table(shards, [&](std::uint64_t shard, const std::vector<RowRecord>& records) {
    RowRecord record{.shard = shard};
    for (const RowRecord& read : records) {
      const ShardEntry& entry = read.entry;
      record.entry = entry;
      record.form = read.form;
      rows.add(record);
      ++record.cells_before;
      record.bytes_before += entry.size;
      bytes += entry.size;
      smallest = std::min(smallest, entry.size);
      largest = std::max(largest, entry.size);
      if (!codec.empty()) add_clip(summary, entry, shards[shard], codec);
    }
  });
  return {{"bytes", bytes}, {"has_one_cell_size", smallest == largest}, {"audio", summary}};
}

}  // namespace

ShardSet::ShardSet(const std::filesystem::path& folder, std::vector<ShardInfo> shards,
                   const std::string& codec, const OpenOptions& options)
    : shards_(std::move(shards)), identity_(checksum(codec)) {
  const std::uint64_t listing = checksum(to_text(shards_), identity_);
  if (!shards_.empty()) key_ = shards_.front().path + " " + shards_.back().path;
  for (ShardInfo& shard : shards_) {
    identity_ = checksum(shard.checksum, identity_);
    addresses_.push_back(checksum(shard.path + shard.checksum));
    shard.path = absolute_path(path_from(folder, shard.path));
  }
  if (store_of(folder.native()).is_remote()) {
    versions_ = std::make_shared<std::vector<std::atomic<std::int64_t>>>(shards_.size());
  } else {
    const auto listed = std::make_shared<const std::vector<ShardInfo>>(shards_);
    const auto has_its_size = [listed](std::uint64_t shard) {
      check_size(listed->at(shard));
      return true;
    };
    spot_check({.key = checksum(absolute_path(folder).native(), listing),
                .count = shards_.size(),
                .path_of = [listed](std::uint64_t shard) { return listed->at(shard).path; },
                .is_unchanged = has_its_size},
               unless_rechecking(options.recheck, Checks::kWideSample));
  }
  const auto build = [&](IndexWriter& writer) {
    if (versions_) {
      look_up_shards(folder, shards_);
      SectionWriter& stamps = writer.section("stamps");
      for (const ShardInfo& shard : shards_) stamps.add(stamp_of(shard.path).value_or(FileStamp{}));
    }
    return write_rows(writer, shards_, codec);
  };
  index_ = open_index({.source = folder,
                       .kind = "shards-3 " + key_,
                       .inputs = listing,
                       .is_current = [&](const Index&) { return !options.recheck; },
                       .build = build},
                      options);
}

void look_up_shards(const std::filesystem::path& folder, const std::vector<ShardInfo>& shards) {
  std::vector<std::string> paths;
  paths.reserve(shards.size());
  for (const ShardInfo& shard : shards) paths.push_back(path_from(folder, shard.path));
  store_of(folder.native()).will_stamp(paths);
}

FileStamp ShardSet::pinned_version(std::uint64_t shard) const {
  const ShardInfo& info = shards_[shard];
  std::atomic<std::int64_t>& version = (*versions_)[shard];
  if (version == 0) {
    const std::optional<FileStamp> stamp = stamp_of(info.path);
    // One that was uploaded again has another stamp, and the same footer.
    const bool is_listed = stamp && stamp->size == info.bytes &&
                           (stamp == index_->records<FileStamp>("stamps")[shard] ||
                            to_hex(read_footer(*open_file(info.path)).entries_checksum) == info.checksum);
    // No fault of a row, so it must not be skipped as one.
    if (!is_listed) {
      throw IoError({.file = info.path},
                    "was changed or deleted, and is not the shard that dataset.json listed",
                    "restore it; or start again, if the whole dataset was replaced");
    }
    version = stamp->modified_ns;
  }
  return {.size = info.bytes, .modified_ns = version};
}

const std::string& ShardSet::file(std::uint64_t row) const {
  return shards_.at(index_->records<RowRecord>("rows")[row].shard).path;
}

std::uint64_t ShardSet::rows() const { return index_->records<RowRecord>("rows").size(); }

const ShardEntry& ShardSet::entry(std::uint64_t row) const {
  return index_->records<RowRecord>("rows")[row].entry;
}

SampleForm ShardSet::form(std::uint64_t row) const { return index_->records<RowRecord>("rows")[row].form; }

Cell ShardSet::cell(std::uint64_t row) const {
  const RowRecord& record = index_->records<RowRecord>("rows")[row];
  return {.file = shards_.at(record.shard).path,
          .offset = record.entry.offset,
          .size = record.entry.size,
          .stamp = versions_ ? std::optional(pinned_version(record.shard)) : std::nullopt,
          .checksum = record.entry.checksum,
          .address = {.column = addresses_[record.shard],
                      .cells_before = record.cells_before,
                      .bytes_before = record.bytes_before}};
}

std::uint64_t ShardSet::stored_bytes() const { return index_->summary().at("bytes"); }

bool ShardSet::has_one_cell_size() const { return index_->summary().at("has_one_cell_size"); }

AudioSummary ShardSet::audio_summary() const { return index_->summary().at("audio"); }

}  // namespace shardwave
