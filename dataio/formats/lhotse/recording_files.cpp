#include "shardwave/dataio/formats/lhotse/recording_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"

namespace shardwave {
namespace {

std::string path_of_source(const CutFields& fields, const Json& source) {
  const Json& type = member_of(source, "type");
  const Json& path = member_of(source, "source");
  if (type == "command") {
    fields.refuse(fmt::format("the source '{}' is a shell command, which is never run", shown_value(path)),
                  kSaveAudio);
  }
  if (type == "shar")
    fields.refuse("the cut's audio lies in the tars of a Shar", "name their folder as the source");
  if (type != "file" && type != "url")
    fields.refuse(fmt::format("sources of type '{}' are not supported", shown_value(type)), kSaveAudio);
  if (!path.is_string()) fields.refuse("the source names no file");
  return path;
}

ChannelChoice choice_of(const CutFields& fields, const std::vector<int>& kept, int listed) {
  ChannelChoice choice{.of = listed};
  if (std::cmp_equal(kept.size(), listed)) return choice;
  for (const int position : kept) {
    if (position >= 64)
      fields.refuse("choosing among channels after a file's 64th is not supported", kSaveAudio);
    choice.kept |= std::uint64_t{1} << position;
  }
  return choice;
}

}  // namespace

std::vector<RecordingFile> files_of_recording(const CutFields& fields, const Json& recording,
                                              const Json& channel) {
  const Json& sources = member_of(recording, "sources");
  if (!sources.is_array() || sources.empty())
    fields.refuse("the recording has no sources", "fix or remove the row");
  const std::vector<std::uint64_t> wanted = fields.channels_in(channel);
  std::vector<RecordingFile> files;
  std::vector<std::uint64_t> missing = wanted;
  for (const Json& source : sources) {
    std::vector<int> kept;
    int listed = 0;
    for (const Json& listed_channel : member_of(source, "channels")) {
      const std::uint64_t number = fields.channel_in(listed_channel);
      if (wanted.empty() || std::ranges::binary_search(wanted, number)) kept.push_back(listed);
      std::erase(missing, number);
      if (++listed > kMaxChannels) fields.refuse("the source lists too many channels");
    }
    if (wanted.empty() || !kept.empty()) {
      files.push_back(
          {path_of_source(fields, source), choice_of(fields, kept, listed), static_cast<int>(kept.size())});
    }
    if (files.size() > kMaxChannels) fields.refuse("the recording has too many sources");
  }
  if (!missing.empty()) fields.refuse(fmt::format("the recording has no channel {}", missing.front()));
  return files;
}

}  // namespace shardwave
