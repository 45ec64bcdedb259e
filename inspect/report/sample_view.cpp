#include "shardwave/inspect/report/sample_view.h"

#include <fmt/format.h>

#include <algorithm>

#include "shardwave/dataio/audio/samples/wav_writer.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/inspect/pictures/draw.h"
#include "shardwave/inspect/rows/sound.h"

namespace shardwave {
namespace {

constexpr double kLongestS = 8;
constexpr PictureSize kSize{.width = 512, .height = 160};

Html picture_of(const Drawing& drawing, const std::string& prefix) {
  return Html::tag("img", {{"src", data_url("image/png", drawing.png)}, {"alt", drawing.legend}}) +
         box("note", prefix + drawing.legend);
}

Html audio_view(const Dataset& dataset, std::uint64_t row, const std::string& column) {
  const AudioFormat format = sound_of(dataset, column)->format(row);
  // Mono keeps the page small, and browsers refuse the outlying rates.
  const int rate_hz = std::clamp(format.sample_rate_hz, 8000, 48'000);
  const ColumnValue shown = read_sound(dataset, row, column, {.seconds = kLongestS});
  const ColumnValue heard = read_sound(
      dataset, row, column, {.seconds = kLongestS, .audio = {.sample_rate = rate_hz, .channels = 1}});
  const std::string wav = encode_wav({heard.array.values<float>().data(), 1, heard.array.shape()[1]}, rate_hz,
                                     PcmEncoding::kPcm16);
  return picture_of(draw_value(dataset, column, shown, kSize),
                    fmt::format("{}{}, {}. ", format.seconds() > kLongestS ? "The start of " : "",
                                human_seconds(format.seconds()), counted(format.channels, "channel"))) +
         Html::tag("audio", {{"controls", ""}, {"src", data_url("audio/wav", wav)}});
}

Html array_view(const Dataset& dataset, std::uint64_t row, const std::string& column) {
  const ColumnValue value = read_value(dataset, row, column, {});
  const std::string form =
      fmt::format("{}: {} {}. ", column, name_of(value.array.dtype()), human_shape(value.array.shape()));
  if (value.array.bytes().empty()) return box("note", form);
  return picture_of(draw_value(dataset, column, value, {.width = kSize.width, .height = 128}), form);
}

}  // namespace

std::string shortened(const std::string& text) {
  std::size_t end = 600;
  if (text.size() <= end) return text;
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xC0U) == 0x80) --end;
  return text.substr(0, end) + "…";
}

Html sample_view(const Dataset& dataset, std::uint64_t row, const std::string& column) {
  try {
    const Column& values = dataset.column(column);
    if (const auto* text = values.as_text()) {
      const std::string content = text->read(row, local_storage());
      return content.empty() ? Html() : tag("blockquote", shortened(content));
    }
    return is_audible(dataset, column) ? audio_view(dataset, row, column) : array_view(dataset, row, column);
  } catch (const Error& fault) {
    return Html::tag("p", {{"class", "fault"}},
                     fmt::format("{}: {}", to_string(fault.place()), fault.finding()));
  }
}

}  // namespace shardwave
