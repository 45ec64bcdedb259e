#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Times as people name and write them.
namespace shardwave {

struct TimeUnit {
  /// 0: as many as the audio has samples.
  double per_second = 1;

  bool operator==(const TimeUnit&) const = default;
};

inline constexpr TimeUnit kInSeconds{1};
inline constexpr TimeUnit kInMilliseconds{1000};
inline constexpr TimeUnit kInSamples{0};

/// The unit that OpenOptions::time_unit names, if it is set. Throws UsageError for an unknown one.
std::optional<TimeUnit> time_unit_named(std::string_view name);

enum class TimeRole : std::uint8_t {
  kNone,
  kStart,
  /// A start, or beside an onset the end.
  kOffset,
  kEnd,
  kDuration,
  /// Such as "length" or "num_samples", which mostly describe the file.
  kLength,
  /// Such as "time", which does not say of what.
  kMoment
};

/// What the words of a field's name say: "Segment Begin Time (ms)" is the start of a segment in milliseconds.
struct TimeName {
  explicit TimeName(std::string_view name);

  TimeRole role = TimeRole::kNone;
  std::optional<TimeUnit> unit;
  /// The words that are neither role nor unit, such as "segment".
  std::string subject;
  bool is_onset = false;
  /// Whether the name could be about nothing but the row's own audio.
  bool is_clear = true;
  /// It counts frames or positions, which may be samples, pictures or features.
  bool lacks_unit = false;
};

/// The seconds in "1:02:03.5", "02:03,5" or pandas' "0 days 01:02:03".
std::optional<double> parse_clock(std::string_view text);

/// Whether it starts like "2024-03-01" or "1.3.2024", or is like "1 Mar 2024".
bool is_date(std::string_view text);

}  // namespace shardwave
