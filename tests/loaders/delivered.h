#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/random.h"
#include "shardwave/loaders/loader.h"
#include "support/clips.h"
#include "support/errors.h"
#include "support/files.h"

namespace shardwave::test {

/// All that one slot of a batch holds.
struct Delivered {
  std::int64_t step = 0;
  std::int64_t epoch = 0;
  std::map<std::string, std::string> bytes;

  template <class Value>
  std::vector<Value> values(const std::string& name) const {
    const std::string& own = bytes.at(name);
    std::vector<Value> result(own.size() / sizeof(Value));
    std::memcpy(result.data(), own.data(), own.size());
    return result;
  }
  std::int64_t whole(const std::string& name) const { return values<std::int64_t>(name).at(0); }
  double real(const std::string& name) const { return values<double>(name).at(0); }
  std::int64_t row() const { return whole("row"); }
  std::int64_t source() const { return bytes.contains("source") ? whole("source") : 0; }
  std::vector<float> audio() const { return values<float>("audio"); }

  bool operator==(const Delivered&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const Delivered& slot) {
    return out << "step " << slot.step << " row " << slot.source() << ":" << slot.row();
  }
};

using Slots = std::vector<Delivered>;

inline void add_slots(Slots& slots, const Batch& batch) {
  const auto size = static_cast<std::size_t>(batch.size);
  for (std::size_t place = 0; place < size; ++place) {
    Delivered& slot = slots.emplace_back(Delivered{batch.step, batch.epoch});
    for (const auto& [name, array] : batch.arrays) {
      const std::size_t each = array.bytes().size() / size;
      slot.bytes[name] = text_of(array.bytes().subspan(place * each, each));
    }
    for (const auto& [name, texts] : batch.texts) slot.bytes[name] = texts.at(place);
  }
}

inline Slots take_slots(Loader& loader, std::int64_t steps) {
  Slots slots;
  while (steps-- > 0) add_slots(slots, loader.next_endless());
  return slots;
}

/// The loaders of all ranks.
class Job {
 public:
  Job(const std::vector<LoaderSource>& sources, LoaderOptions options, int world_size = 1) {
    options.world_size = world_size;
    for (int rank = 0; rank < world_size; ++rank) {
      options.rank = rank;
      ranks.emplace_back(sources, options);
    }
  }

  /// The global batches.
  Slots take(std::int64_t steps) {
    Slots slots;
    while (steps-- > 0) {
      for (Loader& rank : ranks) add_slots(slots, rank.next_endless());
    }
    return slots;
  }
  Slots take_epoch() { return take(ranks[0].steps_per_epoch()); }

  Json state() const { return parse_json(to_text(ranks[0].state_dict()), "state"); }
  Job& resume(const Json& state, const ResumeOptions& resume = {}) {
    for (Loader& rank : ranks) rank.load_state_dict(state, resume);
    return *this;
  }

  std::vector<Loader> ranks;
};

/// A manifest of stereo noise whose durations spread as those of speech do, around a tenth of a second.
struct Corpus {
  static constexpr int kRateHz = 4000;

  Corpus(std::filesystem::path where, int rows, std::uint64_t seed = 0) : folder(std::move(where)) {
    grow(rows, seed);
  }

  void grow(int rows, std::uint64_t seed = 0) {
    for (std::size_t row = clips.size(); rows-- > 0; ++row) {
      const RandomKey key = RandomKey(seed).with(row);
      const auto frames =
          static_cast<std::int64_t>(400 * std::exp(std::clamp(0.6 * key.normal(), -2.0, 1.2)));
      save_wav(file(row), clips.emplace_back(noise({frames, kRateHz, 2}, key.bits())), PcmEncoding::kFloat32);
      lines += line_of(row);
    }
    write_file(folder / "rows.jsonl", lines);
  }

  static std::string line_of(std::size_t row) {
    return fmt::format(R"({{"path": "{0}.wav", "text": "row {0}", "label": {1}, "lang": "{2}"}}{3})", row,
                       row % 7, row % 3 == 0 ? "de" : "en", '\n');
  }

  std::filesystem::path file(std::size_t row) const { return folder / fmt::format("{}.wav", row); }
  Dataset open() const { return Dataset(folder / "rows.jsonl"); }
  std::vector<LoaderSource> alone() const { return {{open()}}; }

  /// Leaves a fault that only decoding finds.
  void poison(std::size_t row) const {
    Clip clip = clips.at(row);
    std::ranges::fill(clip.samples, NAN);
    save_wav(file(row), clip, PcmEncoding::kFloat32);
  }

  std::filesystem::path folder;
  std::vector<Clip> clips;
  std::string lines;
};

template <class Fault = UsageError>
std::string refusal(const std::vector<LoaderSource>& sources, const LoaderOptions& options) {
  return message_of<Fault>([&] { const Loader loader(sources, options); });
}

}  // namespace shardwave::test
