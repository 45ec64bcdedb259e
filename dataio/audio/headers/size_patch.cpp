#include "shardwave/dataio/audio/headers/size_patch.h"

#include <algorithm>
#include <utility>

#include "shardwave/dataio/audio/headers/chunks.h"
#include "shardwave/dataio/audio/headers/fields.h"
#include "shardwave/dataio/audio/headers/sample_chunk.h"
#include "shardwave/dataio/audio/headers/wav_chunks.h"
#include "shardwave/dataio/audio/samples/hints.h"

namespace shardwave {
namespace {

/// The samples in `chunk`, which has `excess` bytes of its own before them.
SampleChunk samples_in(const Chunk& chunk, const ChunkStyle& style, std::uint64_t excess) {
  return {.style = style,
          .offset = chunk.offset + excess,
          .stated_bytes = chunk.bytes - std::min(chunk.bytes, excess),
          .size_offset = chunk.offset - style.size_bytes,
          .size_excess = excess + (style.size_counts_header ? style.header_bytes() : 0)};
}

std::optional<SampleChunk> aiff_samples(const ByteSource& source, std::string_view head) {
  const std::optional<Chunk> sound = find_chunk(source, kAiffChunks, "SSND");
  const std::optional<Chunk> common = find_chunk(source, kAiffChunks, "COMM");
  if (!sound || !common) return std::nullopt;
  const std::string format = common->head(source, 22);
  SampleChunk samples =
      samples_in(*sound, kAiffChunks.style, 8 + big_endian_field(source.read_text(sound->offset, 4), 0, 4));
  constexpr std::uint64_t kImaBlockBytes = 34;
  const std::uint64_t width = (big_endian_field(format, 6, 2) + 7) / 8;
  samples.block_bytes =
      big_endian_field(format, 0, 2) * (has_text_at(format, 18, "ima4") ? kImaBlockBytes : width);
  if (has_text_at(format, 18, "sowt") && width > 0) samples.top_byte = width - 1;
  samples.stated_file_end = 8 + big_endian_field(head, 4, 4);
  return samples;
}

std::optional<SampleChunk> w64_samples(const ByteSource& source, std::string_view head) {
  const std::optional<Chunk> data = find_chunk(source, kW64Chunks, "data");
  const std::optional<Chunk> described = find_chunk(source, kW64Chunks, "fmt ");
  if (!data || !described) return std::nullopt;
  const std::string format = described->head(source, 16);
  SampleChunk samples = samples_in(*data, kW64Chunks.style, 0);
  samples.block_bytes = little_endian_field(format, 12, 2);
  samples.top_byte = (std::max<std::uint64_t>(1, little_endian_field(format, 14, 2)) - 1) / 8;
  samples.stated_file_end = little_endian_field(head, 16, 8);
  return samples;
}

std::optional<SampleChunk> caf_samples(const ByteSource& source) {
  const std::optional<Chunk> data = find_chunk(source, kCafChunks, "data");
  const std::optional<Chunk> described = find_chunk(source, kCafChunks, "desc");
  if (!data || !described) return std::nullopt;
  const std::string format = described->head(source, 32);
  SampleChunk samples = samples_in(*data, kCafChunks.style, 4);
  samples.block_bytes = big_endian_field(format, 16, 4);
  // Packets that vary in size have a table, which says how many there are.
  if (samples.block_bytes == 0) return std::nullopt;
  const bool is_little_endian = (big_endian_field(format, 12, 4) & 2U) != 0;
  if (is_little_endian)
    samples.top_byte = (std::max<std::uint64_t>(1, big_endian_field(format, 28, 4)) - 1) / 8;
  return samples;
}

SampleChunk au_samples(std::string_view head) {
  // The encodings 2 to 5 are integers of 1 to 4 bytes, and 6 and 7 are floats.
  const std::uint64_t encoding = big_endian_field(head, 12, 4);
  const std::uint64_t width =
      encoding < 2 || encoding > 7 ? 1 : (encoding < 6 ? encoding - 1 : 4 * (encoding - 5));
  return {.style = {.big_endian = true, .alignment = 1},
          .offset = big_endian_field(head, 4, 4),
          .stated_bytes = big_endian_field(head, 8, 4),
          .block_bytes = width * big_endian_field(head, 20, 4),
          .size_offset = 8};
}

std::optional<SampleChunk> find_samples(const ByteSource& source) {
  const std::string head = source.read_text(0, 24);
  if (head.starts_with("FORM") && has_text_at(head, 8, "AIF")) return aiff_samples(source, head);
  if (head.starts_with("riff")) return w64_samples(source, head);
  if (head.starts_with("caff")) return caf_samples(source);
  if (head.starts_with(".snd")) return au_samples(head);
  const std::optional<WavChunks> wav = find_wav_chunks(source);
  return wav ? std::optional(wav->samples) : std::nullopt;
}

class PatchedSource : public ByteSource {
 public:
  PatchedSource(ByteSourcePtr whole, std::string_view stored)
      : whole_(std::move(whole)), offset_(take_hint<std::uint64_t>(stored)), bytes_(stored) {}

  const std::string& name() const override { return whole_->name(); }
  std::uint64_t size() const override { return whole_->size(); }
  void will_read(std::uint64_t offset, std::uint64_t size) const override { whole_->will_read(offset, size); }

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    whole_->read(offset, out);
    const std::uint64_t end = std::min(offset + out.size(), offset_ + bytes_.size());
    for (std::uint64_t at = std::max(offset, offset_); at < end; ++at)
      out[at - offset] = static_cast<std::byte>(bytes_[at - offset_]);
  }

  ByteSourcePtr whole_;
  std::uint64_t offset_;
  std::string bytes_;
};

}  // namespace

std::optional<SizePatch> find_size_patch(const ByteSource& source) {
  constexpr std::uint64_t kMaxBlockBytes = 1 << 16;
  std::optional<SampleChunk> samples = find_samples(source);
  if (!samples || samples->offset > source.size()) return std::nullopt;
  samples->block_bytes = std::clamp<std::uint64_t>(samples->block_bytes, 1, kMaxBlockBytes);
  SampleExtent extent = measure_samples(source, *samples);
  SizePatch patch{.blemish = std::move(extent.blemish)};
  if (patch.blemish.empty()) return patch;
  // A codec would make up the rest of a block that is cut short.
  if (extent.bytes < samples->stated_bytes && !is_placeholder_size(samples->stated_bytes))
    extent.bytes -= extent.bytes % samples->block_bytes;
  const ChunkStyle& style = samples->style;
  const std::uint64_t size =
      std::min(extent.bytes + samples->size_excess, ~std::uint64_t{0} >> (64 - (8 * style.size_bytes)));
  std::string field(text_of(record_bytes(size).first(style.size_bytes)));
  if (style.big_endian) std::ranges::reverse(field);
  store_hint(patch.stored, samples->size_offset);
  patch.stored += field;
  return patch;
}

ByteSourcePtr with_size_patch(ByteSourcePtr source, std::string_view stored) {
  if (stored.empty()) return source;
  return std::make_shared<PatchedSource>(std::move(source), stored);
}

}  // namespace shardwave
