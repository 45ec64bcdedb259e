#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/formats/manifest/manifest_audio.h"
#include "shardwave/dataio/table/metas.h"

// Finds the audio of a table whose rows do not spell out their paths. docs/manifests.md has the rules.
namespace shardwave {

struct FoundAudio {
  /// Without spans.
  ManifestAudio audio;
  /// Where its paths start.
  std::filesystem::path root;
  std::string field;
};

class AudioFinder {
 public:
  /// `all` has the rows of every split, so that those agree. `paths` are the fields with paths, if any.
  AudioFinder(const std::string& manifest, std::shared_ptr<const Metas> all,
              std::shared_ptr<const Metas> metas, std::vector<std::string> paths, OpenOptions options);

  /// For rows without the names of audio files. Empty for others, at no look-up, and if no files match.
  std::optional<FoundAudio> by_ids() const;
  /// For rows with such names. Empty if those lead to files as they are, or to none in any way.
  std::optional<FoundAudio> by_names() const;

 private:
  /// Of evenly spread rows.
  std::vector<std::string> sampled_paths(std::uint64_t most) const;
  bool are_found_as_written() const;
  std::vector<std::filesystem::path> folders() const;
  std::optional<FoundAudio> joined(std::vector<std::filesystem::path> folders,
                                   std::vector<std::string> fields, bool is_field_known) const;

  std::filesystem::path working_ = std::filesystem::current_path();
  std::filesystem::path table_;
  std::shared_ptr<const Metas> all_;
  std::shared_ptr<const Metas> metas_;
  std::vector<std::string> paths_;
  OpenOptions options_;
};

}  // namespace shardwave
