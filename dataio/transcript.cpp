#include "shardwave/dataio/transcript.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <span>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

constexpr auto kTranscriptWords = std::to_array<std::string_view>(
    {"text",      "txt",          "transcript", "transcription", "trans",       "sentence",
     "utterance", "word",         "wrd",        "lab",           "phoneme",     "phone",
     "phn",       "ipa",          "token",      "lyric",         "translation", "subtitle",
     "verbatim",  "orthographic", "normalized", "normalised"});
/// Of text that holds for any part of a row.
constexpr auto kCaptionWords = std::to_array<std::string_view>(
    {"caption", "prompt", "description", "summary", "title", "label", "tag", "class", "category", "genre"});
/// As in "sentence_id", which is not the sentence.
constexpr auto kDetailWords =
    std::to_array<std::string_view>({"id", "key", "path", "file", "filename", "filepath", "lang", "language",
                                     "domain", "type", "len", "length", "count", "num"});

/// In lower case, whether `name` joins them like raw_text, rawText or text2.
std::vector<std::string> words_in_name(std::string_view name) {
  std::vector<std::string> words(1);
  unsigned char previous = 0;
  for (const unsigned char letter : name) {
    if (std::isalpha(letter) == 0 || (std::isupper(letter) != 0 && std::islower(previous) != 0))
      words.emplace_back();
    if (std::isalpha(letter) != 0) words.back() += static_cast<char>(std::tolower(letter));
    previous = letter;
  }
  return words;
}

bool has_word(std::string_view name, std::span<const std::string_view> known) {
  return std::ranges::any_of(words_in_name(name), [&](std::string_view word) {
    const std::string_view singular = word.substr(0, word.size() - (word.ends_with('s') ? 1 : 0));
    return std::ranges::count(known, word) + std::ranges::count(known, singular) > 0;
  });
}

bool holds_text(const Json& value, std::string_view text) {
  if (!value.is_array()) return trimmed(plain_text(value)) == trimmed(text);
  return std::ranges::any_of(value, [&](const Json& item) { return holds_text(item, text); });
}

/// The column "text" is made of whichever field a source has, so only its values tell which that was.
bool repeats_a_caption(const Dataset& dataset, const TextColumn& column) {
  std::vector<std::string> captions = field_names(dataset.metas());
  std::erase_if(captions, [](const std::string& name) { return !has_word(name, kCaptionWords); });
  const std::uint64_t samples = captions.empty() ? 0 : std::min<std::uint64_t>(dataset.rows(), 8);
  for (std::uint64_t i = 0; i < samples; ++i) {
    const std::uint64_t row = i * dataset.rows() / samples;
    try {
      const std::string text = column.read(row, local_storage());
      if (!text.empty() && !holds_text(dataset.metas().pick(row, captions), text)) return false;
    } catch (const DataError&) {
      continue;  // Its batch reports it.
    }
  }
  return samples > 0;
}

}  // namespace

bool names_a_transcript(std::string_view name) {
  return has_word(name, kTranscriptWords) && !has_word(name, kCaptionWords) && !has_word(name, kDetailWords);
}

bool holds_a_transcript(const Dataset& dataset, const std::string& name, const TextColumn& column) {
  return names_a_transcript(name) && !repeats_a_caption(dataset, column);
}

}  // namespace shardwave
