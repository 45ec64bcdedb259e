#include "shardwave/dataio/formats/manifest/manifest_lhotse.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/manifest/manifest_audio.h"
#include "shardwave/dataio/metas/text_column.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

constexpr const char* kSaveAudio =
    "write the audio to files with Lhotse's save_audios(), and use the cuts that it returns";

/// Null if `object` lacks it or is no object.
const Json& member(const Json& object, const char* name) {
  static const Json none;
  const auto found = object.find(name);
  return found == object.end() ? none : *found;
}

std::string shown(const Json& value) { return excerpt(plain_text(value)); }

/// The audio of one row.
struct Excerpt {
  std::string path;
  TimeSpan span;
};

class Row {
 public:
  Row(const Metas& metas, std::uint64_t row) : metas_(metas), row_(row) {}

  Excerpt as_recording() const {
    static const std::array<std::string, 2> fields{"sources", "transforms"};
    const Json values = metas_.pick(row_, fields);
    return locate(values[0], values[1], Json());
  }

  Excerpt as_cut() const {
    static const std::array<std::string, 6> fields{"type",  "recording", "channel",
                                                   "start", "duration",  "tracks"};
    const Json values = metas_.pick(row_, fields);
    const Json type = values[0].is_null() ? Json(values[5].is_null() ? "MonoCut" : "MixedCut") : values[0];
    // "Cut" is the old name of MonoCut.
    if (type != "MonoCut" && type != "MultiCut" && type != "Cut") {
      refuse(fmt::format("cuts of type '{}' are not supported", shown(type)), kSaveAudio);
    }
    const Json& recording = values[1];
    if (recording.is_null()) refuse("the cut has no recording", "attach one, or remove the cut");
    Excerpt found = locate(member(recording, "sources"), member(recording, "transforms"), values[2]);
    found.span.offset_s = number_in(values[3], "start", metas_, row_).value_or(0);
    found.span.duration_s = number_in(values[4], "duration", metas_, row_);
    return found;
  }

 private:
  [[noreturn]] void refuse(const std::string& finding, const std::string& remedy) const {
    throw DataError(metas_.place(row_), finding, remedy);
  }

  /// Sorted. One channel may be given without a list.
  std::vector<std::uint64_t> channels_in(const Json& value) const {
    if (value.size() > kMaxChannels) refuse("the cut lists too many channels", "fix the row");
    std::vector<std::uint64_t> channels;
    for (const Json& channel : value) channels.push_back(channel_in(channel));
    std::ranges::sort(channels);
    return channels;
  }

  std::uint64_t channel_in(const Json& value) const {
    const double channel = number_in(value, "channel", metas_, row_).value_or(-1);
    if (channel < 0 || channel > 1e9 || channel != static_cast<int>(channel)) {
      refuse(fmt::format("'{}' is not a channel's number", shown(value)), "fix the row");
    }
    return static_cast<std::uint64_t>(channel);
  }

  std::string path_in(const Json& source) const {
    const Json& type = member(source, "type");
    const Json& path = member(source, "source");
    if (type == "command") {
      refuse(fmt::format("the source '{}' is a shell command, which is never run", shown(path)), kSaveAudio);
    }
    if (type == "url")
      refuse(fmt::format("the source '{}' is a URL, which is not fetched", shown(path)), kSaveAudio);
    if (type == "shar")
      refuse("the cut's audio lies in the tars of a Shar", "name their folder as the source");
    if (type != "file")
      refuse(fmt::format("sources of type '{}' are not supported", shown(type)), kSaveAudio);
    if (!path.is_string()) refuse("the source names no file", "fix the row");
    return path;
  }

  ChannelChoice choice_of(const std::vector<int>& kept, int listed) const {
    ChannelChoice choice{.of = listed};
    if (std::cmp_equal(kept.size(), listed)) return choice;
    for (const int position : kept) {
      if (position >= 64) refuse("choosing among channels after a file's 64th is not supported", kSaveAudio);
      choice.kept |= std::uint64_t{1} << position;
    }
    return choice;
  }

  /// A null `channel` means all.
  Excerpt locate(const Json& sources, const Json& transforms, const Json& channel) const {
    for (const Json& transform : transforms) {
      refuse(fmt::format("the recording's transform '{}' is not supported", shown(member(transform, "name"))),
             kSaveAudio);
    }
    if (!sources.is_array() || sources.empty())
      refuse("the recording has no sources", "fix or remove the row");
    const std::vector<std::uint64_t> wanted = channels_in(channel);
    std::vector<Excerpt> files;
    std::vector<std::uint64_t> missing = wanted;
    for (const Json& source : sources) {
      std::vector<int> kept;
      int listed = 0;
      for (const Json& listed_channel : member(source, "channels")) {
        const std::uint64_t number = channel_in(listed_channel);
        if (wanted.empty() || std::ranges::binary_search(wanted, number)) kept.push_back(listed);
        std::erase(missing, number);
        if (++listed > kMaxChannels) refuse("the source lists too many channels", "fix the row");
      }
      if (wanted.empty() || !kept.empty())
        files.push_back({path_in(source), {.channels = choice_of(kept, listed)}});
      if (files.size() > kMaxChannels) break;
    }
    if (!missing.empty())
      refuse(fmt::format("the recording has no channel {}", missing.front()), "fix the row");
    if (files.size() > 1) {
      refuse(fmt::format("the channels lie in {} files, and joining them is not supported", files.size()),
             fmt::format("make a cut of each channel, or {}", kSaveAudio));
    }
    return std::move(files.front());
  }

  const Metas& metas_;
  std::uint64_t row_;
};

/// Libriheavy has no "text", but the book's text and then a recogniser's in custom.texts.
const Json& text_in(const Json& supervision) {
  const Json& text = member(supervision, "text");
  const Json& texts = member(member(supervision, "custom"), "texts");
  return text.is_null() && texts.is_array() && !texts.empty() ? texts.front() : text;
}

/// The text of a cut's supervisions, by their start.
std::string supervised_text(const Json& picked) {
  std::multimap<double, std::string> parts;
  for (const Json& supervision : picked[0]) {
    const Json& text = text_in(supervision);
    const Json& start = member(supervision, "start");
    if (!text.is_string() || text.get_ref<const std::string&>().empty()) continue;
    parts.emplace(start.is_number() && !std::isnan(start.get<double>()) ? start.get<double>() : 0, text);
  }
  std::string joined;
  for (const auto& [start, text] : parts) joined.append(joined.empty() ? "" : " ").append(text);
  return joined;
}

}  // namespace

LazyColumn supervisions_text(const std::shared_ptr<const Metas>& metas) {
  return text_column_from(metas, {"supervisions"}, supervised_text);
}

std::optional<Table> lhotse_table(const std::string& manifest, const std::shared_ptr<const Metas>& metas,
                                  const OpenOptions& options) {
  const std::vector<FieldSummary> fields = metas->fields();
  const auto has = [&](std::string_view name) {
    return std::ranges::count(fields, name, &FieldSummary::name) > 0;
  };
  const bool cuts =
      has("supervisions") || (has("type") && (has("tracks") || has("recording") || has("feat_value")));
  if (!cuts && !(has("sources") && has("sampling_rate"))) return std::nullopt;

  const FieldNames& named = options.fields;
  const bool wants_audio = named.path != kNoField;
  // With a path field of their own, the rows are those of a plain manifest.
  if (wants_audio && !fields_for(FieldRole::kPath, named.path, *metas, manifest).empty()) return std::nullopt;
  if (named.names_times() || !options.time_unit.empty()) {
    throw UsageError({.file = manifest}, "Lhotse fixes the fields for offset and duration",
                     fmt::format("leave out {}, {} and {}", option("offset_field"), option("duration_field"),
                                 option("time_unit")));
  }
  Table table{.format = cuts ? "lhotse cuts" : "lhotse recordings", .metas = metas};
  if (has("recording")) table.group_field = "recording";
  if (wants_audio && (!cuts || has("recording") || has("tracks") || has("feat_value"))) {
    const auto excerpt_of = [metas, cuts](std::uint64_t row) {
      return cuts ? Row(*metas, row).as_cut() : Row(*metas, row).as_recording();
    };
    table.columns.push_back(manifest_audio_column(
        manifest, metas,
        {.key = "lhotse-1 " + metas->skipped_rows_key(),
         .path_of = [=](std::uint64_t row) { return excerpt_of(row).path; },
         .spans = {.of = [=](std::uint64_t row,
                             const AudioFormat& /*file*/) { return excerpt_of(row).span; }}},
        options));
  } else if (wants_audio) {
    table.audio_remedy =
        "these cuts have no recordings, so attach them or add files with " + option("files", "audio=PATTERN");
  }
  if (named.text.empty() && has("supervisions")) {
    table.columns.push_back(supervisions_text(metas));
  } else if (std::optional<LazyColumn> text = text_column(metas, manifest, options)) {
    table.columns.push_back(std::move(*text));
  }
  return table;
}

}  // namespace shardwave
