// The few fields that we write are encoded here, since linking protobuf beside LibTorch's own copy invites
// clashes. Their numbers are those of TensorBoard's event.proto and summary.proto.
#include "shardwave/trainer/metrics/tensorboard.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>

#include "shardwave/dataio/audio/samples/wav_writer.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/inspect/pictures/drawing.h"

namespace shardwave {
namespace {

enum Wire : std::uint8_t { kVarint = 0, kEightBytes = 1, kSized = 2, kFourBytes = 5 };

template <class Value>
std::string little_endian(Value value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
  return bytes + static_cast<char>(value);
}

std::string key(unsigned field, Wire wire) { return varint((field << 3U) | wire); }
std::string integer(unsigned field, std::uint64_t value) { return key(field, kVarint) + varint(value); }
std::string single(unsigned field, double value) {
  return key(field, kFourBytes) + little_endian(static_cast<float>(value));
}
std::string sized(unsigned field, const std::string& bytes) {
  return key(field, kSized) + varint(bytes.size()) + bytes;
}

std::string summary_value(const std::string& tag, const std::string& content) {
  return sized(1, sized(1, valid_utf8(tag)) + content);
}
std::string summary(const std::string& values) { return sized(5, values); }

/// CRC-32C, masked as TFRecord files have it.
std::string record_check(const std::string& bytes) {
  static constexpr auto kTable = [] {
    std::array<std::uint32_t, 256> table{};
    for (std::uint32_t i = 0; i < table.size(); ++i) {
      table[i] = i;
      for (int bit = 0; bit < 8; ++bit) table[i] = (table[i] >> 1U) ^ ((table[i] & 1U) * 0x82F63B78U);
    }
    return table;
  }();
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) crc = kTable[(crc ^ static_cast<unsigned char>(byte)) & 0xFFU] ^ (crc >> 8U);
  return little_endian(std::rotr(~crc, 15) + 0xA282EAD8U);
}

double unix_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

File new_events_file(const std::filesystem::path& folder) {
  make_folders(folder);
  // Readers take the files in the order of their names, which must hold even where the clocks of nodes
  // disagree.
  const std::string prefix = "events.out.tfevents.";
  double stamp = unix_time();
  for (const std::string& name : names_in(folder)) {
    if (name.starts_with(prefix))
      stamp = std::max(stamp, parse_number(name.substr(prefix.size(), 10)).value_or(0) + 1);
  }
  return {folder / fmt::format("{}{:010.0f}.shardwave", prefix, stamp), O_WRONLY | O_CREAT | O_EXCL};
}

}  // namespace

TensorBoard::TensorBoard(const std::filesystem::path& folder, std::int64_t first_step)
    : file_(new_events_file(folder)) {
  constexpr std::uint64_t kSessionStart = 1;
  append(0, sized(3, "brain.Event:2"));
  append(first_step, sized(7, integer(1, kSessionStart)));
}

void TensorBoard::append(std::int64_t step, const std::string& content) {
  const std::string event = key(1, kEightBytes) + little_endian(unix_time()) +
                            integer(2, static_cast<std::uint64_t>(step)) + content;
  const std::string length = little_endian(std::uint64_t{event.size()});
  const std::string record = length + record_check(length) + event + record_check(event);
  file_.write(size_, bytes_of(record));
  size_ += record.size();
}

void TensorBoard::add_scalars(std::int64_t step, const Metrics& metrics) {
  std::string values;
  for (const auto& [name, value] : metrics) values += summary_value(name, single(2, value));
  append(step, summary(values));
}

void TensorBoard::add_sound(std::int64_t step, const std::string& name, const Array& sound,
                            int sample_rate_hz) {
  constexpr PictureSize kSize{.width = 512, .height = 128};
  constexpr std::uint64_t kColour = 3;
  const Planar samples{.data = sound.values<float>().data(),
                       .channels = static_cast<int>(sound.shape()[0]),
                       .frames = sound.shape()[1]};
  const auto frames = static_cast<std::size_t>(samples.frames);
  if (frames == 0) return;
  const std::string audio = single(1, sample_rate_hz) +
                            integer(2, static_cast<std::uint64_t>(samples.channels)) + integer(3, frames) +
                            sized(4, encode_wav(samples, sample_rate_hz, PcmEncoding::kPcm16)) +
                            sized(5, "audio/wav");
  const std::string image = integer(1, kSize.height) + integer(2, kSize.width) + integer(3, kColour) +
                            sized(4, spectrogram(sound.values<float>(), frames, sample_rate_hz, kSize).png);
  append(step, summary(summary_value("audio/" + name, sized(6, audio)) +
                       summary_value("spectrogram/" + name, sized(4, image))));
}

}  // namespace shardwave
