#include "shardwave/dataio/audio/samples/summary.h"

#include <algorithm>

#include "shardwave/dataio/core/json.h"

namespace shardwave {

void AudioSummary::add(const AudioFormat& format, std::string_view codec) {
  shortest_s = codecs.empty() ? format.seconds() : std::min(shortest_s, format.seconds());
  longest_s = std::max(longest_s, format.seconds());
  seconds += format.seconds();
  ++sample_rates_hz[format.sample_rate_hz];
  ++channels[format.channels];
  ++codecs[std::string(codec)];
}

void to_json(Json& json, const AudioSummary& summary) {
  json = {{"seconds", summary.seconds},
          {"shortest_s", summary.shortest_s},
          {"longest_s", summary.longest_s},
          {"sample_rates_hz", summary.sample_rates_hz},
          {"channels", summary.channels},
          {"codecs", summary.codecs},
          {"unreadable", {summary.unreadable.count, summary.unreadable.first}},
          {"overlong", {summary.overlong.count, summary.overlong.first}}};
}

void from_json(const Json& json, AudioSummary& summary) {
  const auto tally = [&](const char* key) { return RowTally{json.at(key).at(0), json.at(key).at(1)}; };
  summary = {.seconds = json.at("seconds"),
             .shortest_s = json.at("shortest_s"),
             .longest_s = json.at("longest_s"),
             .sample_rates_hz = json.at("sample_rates_hz"),
             .channels = json.at("channels"),
             .codecs = json.at("codecs"),
             .unreadable = tally("unreadable"),
             .overlong = tally("overlong")};
}

}  // namespace shardwave
