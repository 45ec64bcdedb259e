#include <algorithm>
#include <cstdint>
#include <string>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/formats/lhotse/cut_decoder.h"
#include "shardwave/dataio/formats/lhotse/feature_plan.h"
#include "shardwave/dataio/metas/derived_metas.h"

namespace shardwave {
namespace {

class ShortFile : public AudioDecoder {
 public:
  explicit ShortFile(int channels) : channels_(channels) {}
  AudioFormat format() const override { return {90, 80, channels_}; }
  void read(std::int64_t first, const Planar& out) override {
    will_read(first, out.frames);
    out.clear();
  }
  void will_read(std::int64_t first, std::int64_t frames) override {
    if (first < 0 || frames < 0 || first + frames > format().frames) __builtin_trap();
  }

 private:
  int channels_;
};

/// Long or dense cuts are allowed, and would only slow the search.
bool is_small(const CutSound& sound) {
  const auto is_slow = [](const CutEffect& effect) { return std::max(effect.from_hz, effect.to_hz) > 1000; };
  return sound.format.frames <= 1000 && sound.format.sample_rate_hz <= 1000 && sound.format.channels <= 4 &&
         std::ranges::none_of(sound.effects, is_slow) && std::ranges::all_of(sound.tracks, is_small);
}

void decode(const CutPlan& plan) {
  if (!is_small(plan.sound)) return;
  const auto clip = decoder_of_cut(
      plan, [&](std::size_t part) { return std::make_unique<ShortFile>(plan.parts[part].file.channels); });
  PlanarBuffer buffer;
  clip->will_read(0, clip->format().frames);
  clip->read(0, buffer.view(clip->format().channels, clip->format().frames));
}

}  // namespace
}  // namespace shardwave

// The input is the JSON of one cut.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardwave;
  static const std::shared_ptr<const Metas> metas = blank_metas("cuts", 1);
  const CutFields fields(*metas, 0);
  for (const bool wants_audio : {true, false}) {
    try {
      const Json cut = parse_json(std::string(data, data + size), "cuts");
      checksum(text_of_cut(cut));
      if (wants_audio) {
        decode(plan_of_cut(fields, cut));
      } else {
        plan_of_features(fields, cut);
      }
    } catch (const DataError&) {
      continue;
    }
  }
  return 0;
}
