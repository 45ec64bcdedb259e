#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/table/metas.h"

namespace shardwave {

/// The tracks of a cut, and its files, at all depths together.
inline constexpr std::size_t kMaxCutParts = 4096;
inline constexpr double kMaxCutSeconds = 1e8;

inline constexpr const char* kSaveAudio =
    "write the audio to files with Lhotse's save_audios(), and use the cuts that it returns";

/// Null if `object` lacks it or is no object.
const Json& member_of(const Json& object, const char* name);

enum class CutKind : std::uint8_t { kData, kPadding, kMixed };

/// Lhotse's rounding of a time to frames: to 8 decimals, and then half up.
std::int64_t frames_in(double seconds, double rate_hz);

/// The tracks of a MixedCut that are not muted, or all if all are.
std::vector<const Json*> audible_tracks(const Json& cut);

/// Takes values from the JSON of one row. Its faults are DataErrors that name the row.
class CutFields {
 public:
  CutFields(const Metas& metas, std::uint64_t row) : metas_(&metas), row_(row) {}

  [[noreturn]] void refuse(const std::string& finding, const std::string& remedy = "fix the row") const;
  /// A track states the `type` of its cut, which may also be null.
  CutKind kind_of(const Json& cut, const Json& type) const;
  std::optional<double> number(const Json& object, const char* name) const;
  /// One that must be there, within these bounds.
  double number(const Json& object, const char* name, double least, double most) const;
  int rate_hz(const Json& object, const char* name = "sampling_rate") const;
  double seconds(const Json& object, const char* name) const {
    return number(object, name, 0, kMaxCutSeconds);
  }
  /// Sorted. One channel may be given without a list.
  std::vector<std::uint64_t> channels_in(const Json& value) const;
  std::uint64_t channel_in(const Json& value) const;

 private:
  const Metas* metas_;
  std::uint64_t row_;
};

/// Fit for a message.
std::string shown_value(const Json& value);

/// The text of a cut's supervisions and those of its tracks, in order of their start.
std::string text_of_cut(const Json& cut);

/// An object with these fields of the row, which is much quicker than all of them.
Json some_fields(const Metas& metas, std::uint64_t row, std::span<const std::string> names,
                 const Storage* storage = nullptr);

}  // namespace shardwave
