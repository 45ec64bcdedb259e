#include "shardwave/sharder/prepare/fingerprints.h"

#include <algorithm>
#include <array>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/labels/added_fields.h"
#include "shardwave/dataio/table/nested_fields.h"

namespace shardwave {
namespace {

constexpr std::int64_t kProbe = 4096;

enum class Depth : std::uint8_t { kForm, kProbed, kWhole };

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
    return has_only_text ? checksum(to_text(stated_row(split.metas(), row))) : hash;
  } catch (const DataError&) {
    return checksum(record_bytes(row));  // Like no other. Packing reports it.
  }
}

using KeyPair = std::array<std::uint64_t, 2>;

/// Not of decoded samples, which may differ between CPUs and between versions of a codec.
void add_stored(KeyPair& keys, const AudioColumn& audio, std::uint64_t row, const Storage& storage) {
  const auto add = [&](Bytes bytes) {
    for (std::uint64_t& key : keys) key = checksum(bytes, key);
  };
  if (audio.stored_as() == CellEncoding::kRaw) {
    for (std::uint64_t& key : keys) key = hash_of_samples(audio, row, Depth::kWhole, key);
    return;
  }
  const Cell cell = cell_of(audio, row, storage);
  if (cell.checksum) {
    add(record_bytes(*cell.checksum));
    return;
  }
  // The many rows that are cut from one long file each take only a sample of it.
  const bool is_whole = is_whole_cell(audio, row);
  const ByteSourcePtr embedded = audio.embedded_file(row, storage);
  const ByteSourcePtr bytes = embedded ? embedded : storage.open(cell);
  const std::uint64_t size = bytes->size();
  const std::uint64_t stride = is_whole ? 1U << 20U : 1 + (size / 16);
  const Array buffer(DType::kUInt8, {is_whole ? static_cast<std::int64_t>(std::min(stride, size)) : kProbe});
  for (std::uint64_t offset = 0; offset < size; offset += stride) {
    const auto part = buffer.bytes().first(std::min<std::uint64_t>(buffer.bytes().size(), size - offset));
    bytes->read(offset, part);
    add(part);
  }
  // Without the metas, only the samples tell one stretch of a file from another.
  if (!is_whole) keys[1] = hash_of_samples(audio, row, Depth::kProbed, keys[1]);
}

}  // namespace

std::uint64_t hash_of(const Array& array, std::uint64_t seed) {
  return checksum(array.bytes(), checksum(std::as_bytes(std::span(array.shape())),
                                          seed + static_cast<std::uint64_t>(array.dtype())));
}

RowKeys keys_of_row(const SourceSplit& split, std::uint64_t row, const Storage& storage,
                    const WholeValues& at_hand) {
  const Dataset& dataset = split.dataset();
  const Json metas = stated_row(split.metas(), row);
  KeyPair keys{checksum(split.name() + to_text(metas)),
               checksum(split.name() + to_text(value_at(metas, dataset.group_field())))};
  bool has_media = false;
  for (const SourceColumn& column : split.columns()) {
    has_media = has_media || column.text == nullptr;
    if (column.audio) add_stored(keys, *column.audio, row, storage);
    if (column.arrays != nullptr) {
      const auto known = at_hand.arrays.find(column.name);
      const Array values = known != at_hand.arrays.end() ? known->second : column.arrays->read(row, storage);
      for (std::uint64_t& key : keys) key = hash_of(values, key);
    }
    if (column.text != nullptr) {
      const auto known = at_hand.texts.find(column.name);
      keys[0] =
          checksum(known != at_hand.texts.end() ? known->second : column.text->read(row, storage), keys[0]);
    }
  }
  return {.row = keys[0], .media = has_media ? std::optional(keys[1]) : std::nullopt};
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
