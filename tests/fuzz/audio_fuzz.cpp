#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "shardwave/dataio/audio/containers/sndfile_speakers.h"
#include "shardwave/dataio/audio/headers/fields.h"
#include "shardwave/dataio/audio/headers/signatures.h"
#include "shardwave/dataio/audio/headers/size_patch.h"
#include "shardwave/dataio/audio/samples/backend.h"
#include "shardwave/dataio/core/error.h"

namespace shardwave {
namespace {

/// No fuzzer would find the checksums of Ogg pages, so they are put right.
void repair_ogg_pages(std::string& file) {
  for (std::size_t page = 0; page + 27 <= file.size() && has_text_at(file, page, "OggS");) {
    const std::size_t segments = big_endian_field(file, page + 26, 1);
    std::size_t end = page + 27 + segments;
    for (std::size_t i = 0; i < segments; ++i) end += big_endian_field(file, page + 27 + i, 1);
    if (end > file.size()) return;
    file.replace(page + 22, 4, 4, '\0');
    std::uint32_t sum = 0;
    for (std::size_t i = page; i < end; ++i) {
      sum ^= std::uint32_t{static_cast<unsigned char>(file[i])} << 24U;
      for (int bit = 0; bit < 8; ++bit) sum = (sum << 1U) ^ ((sum >> 31U) * 0x04C11DB7U);
    }
    file.replace(page + 22, 4, text_of(record_bytes(sum)));
    page = end;
  }
}

void read_crops(const AudioBackend& backend, const ByteSourcePtr& source) {
  const std::optional<BackendScan> scan = backend.scan(source);
  if (!scan) refuse_unrecognised(*source);
  const AudioFormat& format = scan->format;
  check_audio_format(format, source->name());
  const auto decoder = backend.open(source, format, scan->hints);
  const std::int64_t frames = std::min<std::int64_t>(format.frames, 1500);
  std::vector<float> samples(static_cast<std::size_t>(frames * format.channels));
  for (const std::int64_t first : {format.frames - frames, std::int64_t{0}}) {
    decoder->read(first, {samples.data(), format.channels, frames});
  }
}

/// What is read of AIFF, CAF, W64 and AU beside libsndfile.
void read_headers(const ByteSourcePtr& source) {
  for (const int channels : {3, 4, 6, 8}) {
    std::string order = sndfile_speakers(*source, {}, channels).order;
    std::ranges::sort(order);
    for (std::size_t c = 0; c < order.size(); ++c) {
      if (std::ssize(order) != channels || static_cast<unsigned char>(order[c]) != c) __builtin_trap();
    }
  }
  try {
    if (const std::optional<SizePatch> patch = find_size_patch(*source))
      with_size_patch(source, patch->stored)->read_text(0, source->size());
  } catch (const DataError&) {
    return;
  }
}

}  // namespace
}  // namespace shardwave

// The containers that shardwave parses itself. libsndfile and FFmpeg have fuzzers of their own.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardwave;
  std::string file(text_of(std::as_bytes(std::span(data, size))));
  repair_ogg_pages(file);
  const ByteSourcePtr source = in_memory("audio", std::move(file));
  read_headers(source);
  for (const auto* backend :
       {&kWavBackend, &kFlacBackend, &kOggBackend, &kMpegBackend, &kMpegPastJunkBackend}) {
    try {
      refuse_known_impostors(*source);
      refuse_if_cut_short(*source);
      read_crops(*backend, source);
    } catch (const DataError&) {
      continue;
    }
  }
  return 0;
}
