#include "shardwave/dataio/audio/audio_file.h"

#include <array>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "shardwave/dataio/audio/backend.h"
#include "shardwave/dataio/core/error.h"

namespace shardwave {
namespace {

/// In the order in which they are asked.
constexpr std::array kBackends{&kWavBackend, &kSndfileBackend};

/// A stored scan is this, the codec's name, and the hints.
struct ScanHeader {
  AudioFormat format;
  std::uint32_t backend = 0;
  std::uint32_t codec_bytes = 0;
};

[[noreturn]] void refuse(const ByteSource& source) {
  const Place place{.file = source.name()};
  const std::string head = source.read_text(0, 64);
  if (head.empty()) throw DataError(place, "is empty, so it is not audio", "remove or replace the file");
  if (head.starts_with("version https://git-lfs.")) {
    throw DataError(place, "is a Git LFS pointer, not audio", "fetch the real file with `git lfs pull`");
  }
  throw DataError(place, "is not audio in a format that shardwave reads",
                  "remove the file, or convert it to WAV or FLAC");
}

}  // namespace

std::string scan_audio(const ByteSourcePtr& source) {
  for (std::uint32_t backend = 0; backend < kBackends.size(); ++backend) {
    const std::optional<BackendScan> scan = kBackends[backend]->scan(source);
    if (!scan) continue;
    check_audio_format(scan->format, source->name());
    const ScanHeader header{scan->format, backend, static_cast<std::uint32_t>(scan->codec.size())};
    return std::string(text_of(record_bytes(header))) + scan->codec + scan->hints;
  }
  refuse(*source);
}

AudioScan::AudioScan(std::string_view stored) {
  ScanHeader header;
  if (stored.size() < sizeof header) throw std::invalid_argument("AudioScan: not a result of scan_audio");
  std::memcpy(&header, stored.data(), sizeof header);
  format = header.format;
  backend = header.backend;
  codec = stored.substr(sizeof header, header.codec_bytes);
  hints = stored.substr(sizeof header + codec.size());
}

std::unique_ptr<AudioDecoder> open_audio(ByteSourcePtr source, const AudioScan& scan) {
  return kBackends.at(scan.backend)->open(std::move(source), scan.format, scan.hints);
}

}  // namespace shardwave
