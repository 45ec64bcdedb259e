#include "shardwave/sharder/prepare/yodas.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <ranges>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/tar/tar_members.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/sharder/prepare/compressed_source.h"

namespace shardwave {
namespace {

class YodasLines {
 public:
  YodasLines(const std::string& tar, std::string labels) : labels_(std::move(labels)) {
    for (const TarMember& member : list_tar(*open_file(tar)))
      members_[std::filesystem::path(member.name).stem()] = member.name;
  }

  std::string of_clips() const {
    std::string text = read_text_file(labels_);
    std::ranges::replace(text, '\r', '\n');
    if (valid_utf8(text) != text) throw DataError({.file = labels_}, "is not UTF-8", "save it as UTF-8");
    std::string lines;
    for (const auto part : std::views::split(text, '\n')) {
      const std::string_view line = trimmed(std::string_view(part.begin(), part.end()));
      const std::string id(line.substr(0, line.find_first_of(" \t")));
      if (!id.empty()) lines += to_text(line_for(id, id, trimmed(line.substr(id.size())))) + '\n';
    }
    return lines;
  }

  std::string of_recordings() const {
    const Json recordings = parse_json(read_text_file(labels_), labels_);
    if (!recordings.is_array()) refuse("is no list of recordings");
    std::string lines;
    for (const Json& recording : recordings) {
      if (!recording.is_object() || !recording.value("audio_id", Json()).is_string() ||
          !recording.value("text", Json()).is_object())
        refuse("has a recording without an audio_id and texts");
      for (const auto& [id, text] : recording["text"].items()) {
        if (!text.is_string()) refuse(fmt::format("has no text for '{}'", excerpt(id)));
        Json line = line_for(recording["audio_id"], id, text.get<std::string>());
        line["audio_id"] = recording["audio_id"];
        add_times(line, id);
        lines += to_text(line) + '\n';
      }
    }
    return lines;
  }

 private:
  [[noreturn]] void refuse(const std::string& finding) const {
    throw DataError({.file = labels_}, finding + ", unlike the texts of YODAS",
                    "copy it again, or name a manifest by " + option("metas"));
  }

  Json line_for(const std::string& audio, const std::string& id, std::string_view text) const {
    const auto member = members_.find(audio);
    return {{"audio_filepath", valid_utf8(member == members_.end() ? audio : member->second)},
            {"id", id},
            {"text", text}};
  }

  /// An id ends in the start and the end, in hundredths of a second.
  void add_times(Json& line, std::string_view id) const {
    const std::string_view front = id.substr(0, id.rfind('-'));
    const auto start = parse_whole<std::uint32_t>(front.substr(front.rfind('-') + 1));
    const auto end = parse_whole<std::uint32_t>(id.substr(id.rfind('-') + 1));
    if (!start || !end || front == id) refuse(fmt::format("has no times in the id '{}'", excerpt(id)));
    // A duration of 0 would mean all the rest. A negative one makes the row a bad one, as it should be.
    line["offset"] = *start / 100.0;
    line["duration"] = *end > *start ? (*end - *start) / 100.0 : -1;
  }

  std::string labels_;
  std::map<std::string, std::string> members_;
};

}  // namespace

std::optional<std::string> yodas_labels_of(const std::string& archive) {
  const std::filesystem::path path = archive;
  if (path.parent_path().filename() != "audio") return std::nullopt;
  for (const char* suffix : {".json", ".txt"}) {
    std::string labels =
        path.parent_path().parent_path() / "text" / (without_tar_suffix(path.filename()) + suffix);
    if (is_offered(labels)) return labels;
  }
  return std::nullopt;
}

std::string required_yodas_labels_of(const std::string& archive) {
  if (std::optional<std::string> labels = yodas_labels_of(archive)) return *labels;
  throw DataError({.file = archive}, "has no file in the folder 'text', unlike the first archive",
                  "copy that too");
}

std::string yodas_manifest(const std::string& tar, const std::string& labels) {
  const YodasLines lines(tar, labels);
  return labels.ends_with(".json") ? lines.of_recordings() : lines.of_clips();
}

}  // namespace shardwave
