#include "shardwave/dataio/formats/kaldi/scp_entry.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

using Words = std::vector<std::string>;

/// What a program may be told without changing the sound. Each list has its items between commas.
struct Decoder {
  std::string_view program;
  std::string_view flags;
  /// A flag and its value, or a * for any.
  std::string_view pairs;
  /// What stands for the standard output, and so must follow the file. Empty if it needs no name.
  std::string_view outputs;
};

constexpr auto kDecoders = std::to_array<Decoder>({
    {"cat", "", "", ""},
    {"flac",
     ",-c,-d,-s,-f,-cd,-dc,-cs,-sc,-ds,-sd,-cds,-csd,-dcs,-dsc,-scd,-sdc,--stdout,--decode,--silent,"
     "--totally-silent,--force,",
     ",-o -,", ""},
    {"sox", ",-q,-V0,-V1,-V2,-D,-R,--no-dither,-twav,",
     ",-t wav,-t .wav,-t flac,-t mp3,-t ogg,-t sph,-t aiff,--type wav,-b 16,-b 24,-b 32,-e signed,"
     "-e signed-integer,",
     ",-,"},
    {"ffmpeg", ",-i,-y,-vn,-nostdin,-nostats,-hide_banner,",
     ",-v *,-loglevel *,-threads *,-f wav,-acodec pcm_s16le,-c:a pcm_s16le,", ",-,pipe:,pipe:1,"},
    {"sph2pipe", ",-p,", ",-f wav,-f rif,-c 1,-c 2,", ""},
    {"mpg123", ",-q,", ",-w -,", ""},
    {"lame", ",--decode,--quiet,--silent,-S,", "", ",-,"},
});

bool is_listed(std::string_view list, std::string_view item) {
  return item.find(',') == std::string_view::npos &&
         list.find(fmt::format(",{},", item)) != std::string_view::npos;
}

/// Empty if a shell would do more than divide it into words.
Words plain_words(std::string_view command) {
  constexpr std::string_view kExpanding = "$`\\";
  constexpr std::string_view kSpecial = "|&;<>()*?[{~#";
  Words words;
  char quote = 0;
  bool is_in_word = false;
  for (const char letter : command) {
    const bool is_blank = quote == 0 && (letter == ' ' || letter == '\t');
    if (!is_blank && !is_in_word) words.emplace_back();
    is_in_word = !is_blank;
    if (is_blank) continue;
    if (quote != '\'' && kExpanding.find(letter) != std::string_view::npos) return {};
    if (quote == 0 && kSpecial.find(letter) != std::string_view::npos) return {};
    if (quote == 0 && (letter == '"' || letter == '\'')) {
      quote = letter;
    } else if (quote != 0 && letter == quote) {
      quote = 0;
    } else {
      words.back() += letter;
    }
  }
  return quote == 0 ? words : Words();
}

std::optional<ScpEntry> decoded_by(const Decoder& decoder, std::span<const std::string> words) {
  ScpEntry entry;
  bool has_output = decoder.outputs.empty();
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (i + 1 < words.size() && (is_listed(decoder.pairs, fmt::format("{} {}", word, words[i + 1])) ||
                                 is_listed(decoder.pairs, word + " *"))) {
      ++i;
      if (word == "-c") entry.channel = words[i] == "1" ? 0 : 1;
    } else if (!entry.path.empty() && !has_output && is_listed(decoder.outputs, word)) {
      has_output = true;
    } else if (entry.path.empty() && !word.empty() && !word.starts_with('-')) {
      entry.path = word;
    } else if (!is_listed(decoder.flags, word)) {
      return std::nullopt;
    }
  }
  return has_output && !entry.path.empty() ? std::optional(entry) : std::nullopt;
}

std::optional<ScpEntry> decoded_file(std::string_view command) {
  const Words words = plain_words(command);
  if (words.empty()) return std::nullopt;
  const std::string_view program = std::string_view(words.front()).substr(words.front().rfind('/') + 1);
  const auto* decoder = std::ranges::find(kDecoders, program, &Decoder::program);
  return decoder == kDecoders.end() ? std::nullopt : decoded_by(*decoder, std::span(words).subspan(1));
}

bool is_place_in_archive(std::string_view text) {
  const std::size_t colon = text.find_last_not_of("0123456789");
  return colon != std::string_view::npos && colon + 1 < text.size() && text[colon] == ':';
}

}  // namespace

ScpEntry read_scp_entry(std::string_view text, const Place& place) {
  constexpr std::size_t kLongestEntry = 8192;
  text = trimmed(text);
  if (text.empty()) throw DataError(place, "has an id, but no audio file", "fix or remove the line");
  if (text.size() > kLongestEntry)
    throw DataError(place, fmt::format("is longer than {} bytes", kLongestEntry), "fix or remove the line");
  if (is_place_in_archive(text)) {
    throw DataError(place, fmt::format("'{}' lies in a Kaldi archive, which is not read", excerpt(text)),
                    "write the audio to files, as wav-copy does, and name those");
  }
  if (!text.ends_with('|')) return {.path = std::string(without_quotes(text))};
  if (const std::optional<ScpEntry> entry = decoded_file(text.substr(0, text.size() - 1))) return *entry;
  throw DataError(
      place, fmt::format("'{}' may do more than decode a file, and no command is ever run", excerpt(text)),
      "name the file itself, since the loader can resample, mix channels and change speed; or save the "
      "command's output and name that");
}

}  // namespace shardwave
