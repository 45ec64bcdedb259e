#include "shardwave/sharder/prepare/fingerprints.h"

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/io/noting_storage.h"

namespace shardwave {
namespace {

constexpr std::int64_t kProbe = 4096;

enum class Depth : std::uint8_t { kForm, kProbed, kWhole };

std::uint64_t hash_of(const Array& array, std::uint64_t seed) {
  return checksum(array.bytes(), checksum(std::as_bytes(std::span(array.shape())),
                                          seed + static_cast<std::uint64_t>(array.dtype())));
}

std::uint64_t hash_of_samples(const AudioColumn& audio, std::uint64_t row, Depth depth, std::uint64_t hash) {
  const AudioFormat format = audio.format(row);
  hash = checksum(record_bytes(format), hash);
  if (depth == Depth::kForm) return hash;
  const auto clip = audio.open(row, local_storage());
  const std::int64_t at_once = depth == Depth::kProbed ? kProbe : (1 << 20) / format.channels;
  for (std::int64_t first = depth == Depth::kProbed ? format.frames / 2 : 0; first < format.frames;
       first += at_once) {
    const Array samples(DType::kFloat32, {format.channels, std::min(at_once, format.frames - first)});
    clip->read(first, {samples.values<float>().data(), format.channels, samples.shape()[1]});
    hash = hash_of(samples, hash);
    if (depth == Depth::kProbed) break;
  }
  return hash;
}

std::uint64_t content_hash(const SourceSplit& split, std::uint64_t row, Depth depth) {
  std::uint64_t hash = 0;
  const bool has_only_text =
      std::ranges::all_of(split.columns(), [](const SourceColumn& column) { return column.text != nullptr; });
  try {
    for (const SourceColumn& column : split.columns()) {
      if (column.audio) hash = hash_of_samples(*column.audio, row, depth, hash);
      if (column.arrays != nullptr && depth == Depth::kWhole)
        hash = hash_of(column.arrays->read(row, local_storage()), hash);
    }
    return has_only_text ? checksum(to_text(split.dataset().metas().row(row))) : hash;
  } catch (const DataError&) {
    return checksum(record_bytes(row));  // Like no other. Packing reports it.
  }
}

}  // namespace

std::uint64_t key_of_row(const SourceSplit& split, std::uint64_t row) {
  const std::uint64_t key = checksum(split.dataset().split() + to_text(split.dataset().metas().row(row)));
  const auto size_of_column = [](const SourceColumn& column) {
    return std::pair(column.text != nullptr, column.column().stored_bytes());
  };
  if (split.columns().empty()) return key;
  const SourceColumn& probed = split.columns().front().audio
                                   ? split.columns().front()
                                   : *std::ranges::min_element(split.columns(), {}, size_of_column);
  if (probed.arrays != nullptr) return hash_of(probed.arrays->read(row, local_storage()), key);
  if (!probed.audio) return key;
  const NotingStorage noting(local_storage());
  probed.audio->will_read(row, noting);
  if (noting.ranges().empty()) return hash_of_samples(*probed.audio, row, Depth::kProbed, key);
  const Cell& cell = noting.ranges().back().cell;
  return checksum(local_storage().open(cell)->read_text(cell.size / 2, kProbe), key + cell.size);
}

std::map<std::uint64_t, std::uint64_t> find_duplicates(const SourceSplit& split,
                                                       const std::vector<std::uint64_t>& rows) {
  std::vector<std::uint64_t> suspects = rows;
  std::map<std::uint64_t, std::uint64_t> original_of;
  for (const Depth depth : {Depth::kForm, Depth::kProbed, Depth::kWhole}) {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> hashed;
    ordered_for(
        suspects.size(), depth == Depth::kForm ? 1024 : 4,
        [&](std::uint64_t i) { return content_hash(split, suspects[i], depth); },
        [&](std::uint64_t i, std::uint64_t hash) {
          hashed.emplace_back(hash, suspects[i]);
          if (depth != Depth::kForm)
            split.options().source.observer.progress({"comparing", "rows", i + 1, suspects.size()});
        });
    std::ranges::sort(hashed);
    suspects.clear();
    for (std::size_t first = 0, i = 1; i < hashed.size(); ++i) {
      if (hashed[i].first != hashed[first].first) {
        first = i;
        continue;
      }
      if (i == first + 1) suspects.push_back(hashed[first].second);
      suspects.push_back(hashed[i].second);
      if (depth == Depth::kWhole) original_of[hashed[i].second] = hashed[first].second;
    }
    std::ranges::sort(suspects);
  }
  return original_of;
}

}  // namespace shardwave
