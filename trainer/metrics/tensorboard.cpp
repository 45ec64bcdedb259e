// protozero encodes without a schema, so no second libprotobuf meets LibTorch's. The numbers of the fields
// are those of TensorBoard's event.proto and summary.proto.
#include "shardwave/trainer/metrics/tensorboard.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <isa-l/crc.h>
#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <bit>
#include <chrono>

#include "shardwave/dataio/arrays/packed.h"
#include "shardwave/dataio/audio/samples/wav_writer.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/inspect/pictures/drawing.h"

namespace shardwave {
namespace {

using protozero::pbf_writer;

constexpr protozero::pbf_tag_type kSummary = 5;

/// Adds a value to a Summary. It is whole once the result is destroyed.
pbf_writer summary_value(pbf_writer& summary, const std::string& tag) {
  pbf_writer value(summary, 1);
  value.add_string(1, valid_utf8(tag));
  return value;
}

/// With its CRC-32C after it, masked as TFRecord files have it.
std::string with_record_check(std::string bytes) {
  const std::uint32_t crc =
      ~crc32_iscsi(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(bytes.size()), ~0U);
  pack(bytes, std::rotr(crc, 15) + 0xA282EAD8U);
  return bytes;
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
  constexpr int kStart = 1;
  append(0, /*file_version*/ 3, "brain.Event:2");
  std::string session_log;
  pbf_writer(session_log).add_enum(1, kStart);
  append(first_step, 7, session_log);
}

void TensorBoard::append(std::int64_t step, std::uint32_t field, const std::string& content) {
  std::string event;
  pbf_writer fields(event);
  fields.add_double(1, unix_time());
  fields.add_int64(2, step);
  fields.add_bytes(field, content);
  std::string length;
  pack(length, std::uint64_t{event.size()});
  const std::string record = with_record_check(length) + with_record_check(event);
  file_.write(size_, bytes_of(record));
  size_ += record.size();
}

void TensorBoard::add_scalars(std::int64_t step, const Metrics& metrics) {
  std::string bytes;
  pbf_writer summary(bytes);
  for (const auto& [name, value] : metrics)
    summary_value(summary, name).add_float(2, static_cast<float>(value));
  append(step, kSummary, bytes);
}

void TensorBoard::add_sound(std::int64_t step, const std::string& name, const Array& sound,
                            int sample_rate_hz) {
  constexpr PictureSize kSize{.width = 512, .height = 128};
  constexpr int kColour = 3;
  const Planar samples{.data = sound.values<float>().data(),
                       .channels = static_cast<int>(sound.shape()[0]),
                       .frames = sound.shape()[1]};
  const auto frames = static_cast<std::size_t>(samples.frames);
  if (frames == 0) return;
  std::string audio;
  pbf_writer audio_fields(audio);
  audio_fields.add_float(1, static_cast<float>(sample_rate_hz));
  audio_fields.add_int64(2, samples.channels);
  audio_fields.add_int64(3, samples.frames);
  audio_fields.add_bytes(4, encode_wav(samples, sample_rate_hz, PcmEncoding::kPcm16));
  audio_fields.add_string(5, "audio/wav");
  std::string image;
  pbf_writer image_fields(image);
  image_fields.add_int32(1, kSize.height);
  image_fields.add_int32(2, kSize.width);
  image_fields.add_int32(3, kColour);
  image_fields.add_bytes(4, spectrogram(sound.values<float>(), frames, sample_rate_hz, kSize).png);
  std::string bytes;
  pbf_writer summary(bytes);
  summary_value(summary, "audio/" + name).add_message(6, audio);
  summary_value(summary, "spectrogram/" + name).add_message(4, image);
  append(step, kSummary, bytes);
}

}  // namespace shardwave
