#include "shardwave/dataio/formats/lhotse/cut_fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

/// Libriheavy has no "text", but the book's text and then a recogniser's in custom.texts.
const Json& text_in(const Json& supervision) {
  const Json& text = member_of(supervision, "text");
  const Json& texts = member_of(member_of(supervision, "custom"), "texts");
  return text.is_null() && texts.is_array() && !texts.empty() ? texts.front() : text;
}

double time_or_zero(const Json& time) {
  return time.is_number() && std::isfinite(time.get<double>()) ? time.get<double>() : 0;
}

void collect_texts(const Json& cut, double offset_s, std::multimap<double, std::string>& texts) {
  for (const Json& supervision : member_of(cut, "supervisions")) {
    const Json& text = text_in(supervision);
    if (text.is_string() && !text.get_ref<const std::string&>().empty())
      texts.emplace(offset_s + time_or_zero(member_of(supervision, "start")), text);
  }
  for (const Json* track : audible_tracks(cut))
    collect_texts(member_of(*track, "cut"), offset_s + time_or_zero(member_of(*track, "offset")), texts);
}

}  // namespace

const Json& member_of(const Json& object, const char* name) {
  static const Json none;
  const auto found = object.find(name);
  return found == object.end() ? none : *found;
}

std::string shown_value(const Json& value) { return excerpt(plain_text(value)); }

std::int64_t frames_in(double seconds, double rate_hz) {
  return static_cast<std::int64_t>(std::floor(std::clamp(seconds * rate_hz, 0.0, 1e17) + 0.5 + 5e-9));
}

std::vector<const Json*> audible_tracks(const Json& cut) {
  std::vector<const Json*> tracks;
  for (const Json& track : member_of(cut, "tracks")) tracks.push_back(&track);
  const auto is_muted = [](const Json* track) { return member_of(*track, "mute") == true; };
  if (!std::ranges::all_of(tracks, is_muted)) std::erase_if(tracks, is_muted);
  return tracks;
}

void CutFields::refuse(const std::string& finding, const std::string& remedy) const {
  throw DataError(metas_->place(row_), finding, remedy);
}

CutKind CutFields::kind_of(const Json& cut, const Json& type) const {
  const Json& name = type.is_null() ? member_of(cut, "type") : type;
  if (name.is_null()) return member_of(cut, "tracks").is_null() ? CutKind::kData : CutKind::kMixed;
  // "Cut" is the old name of MonoCut.
  if (name == "MonoCut" || name == "MultiCut" || name == "Cut") return CutKind::kData;
  if (name == "MixedCut") return CutKind::kMixed;
  if (name == "PaddingCut") return CutKind::kPadding;
  refuse(fmt::format("cuts of type '{}' are not supported", shown_value(name)), kSaveAudio);
}

std::optional<double> CutFields::number(const Json& object, const char* name) const {
  return number_in(member_of(object, name), name, *metas_, row_);
}

double CutFields::number(const Json& object, const char* name, double least, double most) const {
  const std::optional<double> value = number(object, name);
  if (!value) refuse(fmt::format("'{}' is missing", name));
  if (*value < least || *value > most)
    refuse(fmt::format("'{}' is {}, and not from {} to {}", name, *value, least, most));
  return *value;
}

int CutFields::rate_hz(const Json& object, const char* name) const {
  return static_cast<int>(number(object, name, 1, kMaxSampleRateHz));
}

std::vector<std::uint64_t> CutFields::channels_in(const Json& value) const {
  if (value.size() > kMaxChannels) refuse("the cut lists too many channels");
  std::vector<std::uint64_t> channels;
  for (const Json& channel : value) channels.push_back(channel_in(channel));
  std::ranges::sort(channels);
  return channels;
}

std::uint64_t CutFields::channel_in(const Json& value) const {
  const double channel = number_in(value, "channel", *metas_, row_).value_or(-1);
  if (channel < 0 || channel > 1e9 || channel != static_cast<int>(channel))
    refuse(fmt::format("'{}' is not a channel's number", shown_value(value)));
  return static_cast<std::uint64_t>(channel);
}

std::string text_of_cut(const Json& cut) {
  std::multimap<double, std::string> texts;
  collect_texts(cut, 0, texts);
  std::string joined;
  for (const auto& [start, text] : texts) joined.append(joined.empty() ? "" : " ").append(text);
  return joined;
}

Json some_fields(const Metas& metas, std::uint64_t row, std::span<const std::string> names,
                 const Storage* storage) {
  Json values = storage != nullptr ? metas.pick_from(*storage, row, names) : metas.pick(row, names);
  Json object = Json::object();
  for (std::size_t i = 0; i < names.size(); ++i) object[names[i]] = std::move(values[i]);
  return object;
}

}  // namespace shardwave
