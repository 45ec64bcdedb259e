#include "shardwave/dataio/metas/time_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

constexpr std::string_view kStartWords = " start starting begin beginning beg onset ";
constexpr std::string_view kEndWords = " end ending stop finish until ";
constexpr std::string_view kDurationWords = " duration dur ";
constexpr std::string_view kLengthWords = " length len ";
constexpr std::string_view kClockWords = " time times timestamp stamp timecode ts t hh mm ss hms ";
constexpr std::string_view kCountWords = " frame frames index idx pos position ";
constexpr std::string_view kIdleWords = " in at of point num n ";
constexpr std::string_view kClipWords =
    " audio chunk clip cut event excerpt region seg segment selection span utt utterance wav window ";
/// With one of these, a start or an offset is no place in the audio.
constexpr std::string_view kForeignWords =
    " age back bpm byte bytes char character characters chars col column confidence count created date "
    "datetime"
    " day db dc density epoch error freq frequency front gain gmt has hz id is lat latitude level lon "
    "longitude"
    " loudness month pitch prob probability rate reason score snr station strength timezone tuning type tz "
    "unix"
    " utc volume week year zone ";
/// Nor with one of these, which places in a text have, unless the name also speaks of time.
constexpr std::string_view kTextWords = " answer line page paragraph row text token tokens words ";
/// Whole names that some tools use for times, and others for other things.
constexpr std::string_view kTerseStarts = " t0 tmin xmin stime st ";
constexpr std::string_view kTerseEnds = " t1 t2 tmax xmax etime ";

constexpr auto kUnitWords = std::to_array<std::pair<std::string_view, TimeUnit>>(
    {{" s sec secs second seconds ", kInSeconds},
     {" ms msec msecs milli millis millisec millisecs millisecond milliseconds ", kInMilliseconds},
     {" sample samples samp ", kInSamples},
     {" us µs μs usec micros microsecond microseconds ", {1e6}},
     {" ns nsec nanos nanosecond nanoseconds ", {1e9}},
     {" mins minute minutes ", {1.0 / 60}}});

bool is_listed_in(std::string_view list, std::string_view word) {
  if (word.empty()) return false;
  for (std::size_t at = list.find(word); at != std::string_view::npos; at = list.find(word, at + 1)) {
    if (at > 0 && list[at - 1] == ' ' && list.substr(at + word.size()).starts_with(' ')) return true;
  }
  return false;
}

std::optional<TimeUnit> unit_in(std::string_view word) {
  for (const auto& [words, unit] : kUnitWords) {
    if (is_listed_in(words, word)) return unit;
  }
  return std::nullopt;
}

bool is_time_word(std::string_view word) {
  const auto has_it = [&](std::string_view list) { return is_listed_in(list, word); };
  return word == "offset" || word == "num" || unit_in(word) ||
         std::ranges::any_of(std::array{kStartWords, kEndWords, kDurationWords, kLengthWords, kClockWords,
                                        kCountWords, kClipWords},
                             has_it);
}

/// Appends the words of "starttimems". False, with nothing appended, unless all of them are known.
bool add_joined_words(std::string_view text, bool is_first, std::vector<std::string>& words) {
  if (text.empty()) return true;
  for (std::size_t size = text.size(); size > 0; --size) {
    const std::string_view word = text.substr(0, size);
    // Otherwise "send" would be an end in seconds.
    if (!is_time_word(word) || (is_first && size < text.size() && size < 3 && word != "t")) continue;
    // A plural, like "onsets", counts things.
    if (!is_first && word == "s") continue;
    words.emplace_back(word);
    if (add_joined_words(text.substr(size), false, words)) return true;
    words.pop_back();
  }
  return false;
}

/// With the wide brackets of East Asian keyboards, and the space that does not break, as spaces.
std::string with_plain_gaps(std::string_view name) {
  std::string plain(name);
  for (const std::string_view gap : {"\uFF08", "\uFF09", "\u3000", "\u00A0"}) {
    for (std::size_t at = 0; (at = plain.find(gap, at)) != std::string::npos;)
      std::ranges::fill(std::span(plain).subspan(at, gap.size()), ' ');
  }
  return plain;
}

std::vector<std::string> words_of_name(std::string_view name) {
  constexpr std::size_t kLongestJoined = 24;
  const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto is_upper = [](char c) { return c >= 'A' && c <= 'Z'; };
  const auto is_part = [&](char c) {
    return is_lower(c) || is_upper(c) || (c >= '0' && c <= '9') || static_cast<unsigned char>(c) > 127;
  };
  std::vector<std::string> words;
  for (std::size_t from = 0, to = 0; from < name.size(); from = std::max(to, from + 1)) {
    to = from;
    while (to < name.size() && is_part(name[to]) &&
           !(to > from && is_upper(name[to]) && is_lower(name[to - 1])))
      ++to;
    std::string word = lower_case(name.substr(from, to - from));
    // As in "start1", which is some start.
    const std::size_t letters = word.find_last_not_of("0123456789") + 1;
    if (letters > 2 && letters < word.size() && is_time_word(word.substr(0, letters))) {
      words.push_back(word.substr(0, letters));
      word.erase(0, letters);
    }
    if (word.size() > kLongestJoined || !add_joined_words(word, true, words))
      words.push_back(std::move(word));
  }
  return words;
}

TimeRole role_in(const std::vector<std::string>& words) {
  const auto has = [&](std::string_view list) {
    return std::ranges::any_of(words, [&](const std::string& word) { return is_listed_in(list, word); });
  };
  const bool speaks_of_time = has(kClockWords) || std::ranges::any_of(words, [](const std::string& word) {
                                return unit_in(word).has_value();
                              });
  const bool is_count = has(" num n ") && !has(" samples sample frames ");
  if (has(kForeignWords) || is_count || (has(kTextWords) && !speaks_of_time)) return TimeRole::kNone;
  if (has(kDurationWords)) return TimeRole::kDuration;
  if (has(kStartWords) || has(kTerseStarts) || has(" from ")) return TimeRole::kStart;
  if (has(kEndWords) || has(kTerseEnds) || has(" to ")) return TimeRole::kEnd;
  if (has(" offset ")) return TimeRole::kOffset;
  if (has(kLengthWords) || (has(" num n ") && has(" samples frames "))) return TimeRole::kLength;
  return has(" time timestamp timecode ") ? TimeRole::kMoment : TimeRole::kNone;
}

bool is_role_word(std::string_view word) {
  return word == "offset" || is_listed_in(kStartWords, word) || is_listed_in(kEndWords, word) ||
         is_listed_in(kDurationWords, word) || is_listed_in(kLengthWords, word);
}

std::size_t leading_digits(std::string_view text) {
  return std::min(text.find_first_not_of("0123456789"), text.size());
}

bool names_month(std::string_view text) {
  constexpr std::string_view kMonths = " jan feb mar apr may jun jul aug sep oct nov dec ";
  const std::string lower = lower_case(text);
  for (std::size_t at = 0; at + 3 <= lower.size(); ++at) {
    if (is_listed_in(kMonths, std::string_view(lower).substr(at, 3))) return true;
  }
  return false;
}

}  // namespace

std::optional<TimeUnit> time_unit_named(std::string_view name) {
  if (name.empty()) return std::nullopt;
  if (const std::optional<TimeUnit> unit = unit_in(lower_case(trimmed(name)))) return unit;
  throw UsageError({}, fmt::format("'{}' is no unit of time", excerpt(name)),
                   fmt::format("give {} one of s, ms and samples", option("time_unit")));
}

TimeName::TimeName(std::string_view name) {
  const std::vector<std::string> words = words_of_name(with_plain_gaps(name));
  role = role_in(words);
  bool has_role_word = role == TimeRole::kLength;
  bool has_clock_word = false;
  for (const std::string& word : words) {
    is_onset = is_onset || word == "onset";
    if (const std::optional<TimeUnit> named = unit_in(word)) {
      is_clear = is_clear && (!unit || unit == named);
      unit = named;
    } else if (is_role_word(word)) {
      has_role_word = true;
    } else if (is_listed_in(kClockWords, word)) {
      has_clock_word = true;
    } else if (is_listed_in(kCountWords, word)) {
      lacks_unit = true;
    } else if (!is_listed_in(kIdleWords, word) && word != "from" && word != "to") {
      subject += word;
      is_clear = is_clear && is_listed_in(kClipWords, word);
    }
  }
  lacks_unit = lacks_unit && !unit && !has_clock_word;
  // "from" and "to" alone may as well be speakers or languages.
  is_clear = is_clear && role != TimeRole::kMoment && (has_role_word || has_clock_word || unit);
  // Such as "upload_time" and "signal_to_noise".
  const bool is_terse = is_listed_in(kTerseStarts, subject) || is_listed_in(kTerseEnds, subject);
  if (!has_role_word && !is_clear && !subject.empty() && !is_terse) role = TimeRole::kNone;
}

std::optional<double> parse_clock(std::string_view text) {
  text = trimmed(text);
  if (constexpr std::string_view kNoDays = "0 days "; text.starts_with(kNoDays))
    text.remove_prefix(kNoDays.size());
  const auto colons = std::ranges::count(text, ':');
  if (colons < 1 || colons > 2 || text.find_first_not_of("0123456789:.,") != std::string_view::npos)
    return std::nullopt;
  double seconds = 0;
  for (std::int64_t i = 0; i <= colons; ++i) {
    std::string part(text.substr(0, text.find(':')));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    std::ranges::replace(part, ',', '.');
    const std::optional<double> number = parse_number(part);
    if (!number || (i > 0 && *number >= 60) || (i < colons && leading_digits(part) < part.size()))
      return std::nullopt;
    seconds = (seconds * 60) + *number;
  }
  return seconds;
}

bool is_date(std::string_view text) {
  text = trimmed(text);
  if (text.size() < 40 && text.find_first_of("0123456789") != std::string_view::npos && names_month(text))
    return true;
  const std::size_t first = leading_digits(text);
  if (first == 8 && text.size() > 8 && (text[8] == 'T' || text[8] == '_')) return true;
  if (first == 0 || first > 4 || first == text.size() ||
      std::string_view("-/.").find(text[first]) == std::string_view::npos)
    return false;
  const std::string_view rest = text.substr(first + 1);
  const std::size_t second = leading_digits(rest);
  if (second == 0 || second > 2 || second == rest.size() || rest[second] != text[first]) return false;
  // "0.01.30" is a clock with dots.
  return first == 4 || text[first] != '.' || leading_digits(rest.substr(second + 1)) == 4;
}

}  // namespace shardwave
