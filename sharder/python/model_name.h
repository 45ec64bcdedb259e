#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace shardwave {

/// A codec of ours or a pretrained model: a path, hf://OWNER/NAME or python:MODULE:FUNCTION.
struct ModelName {
  std::string text;
  /// False for a name from a dataset or a checkpoint, whose code is then not run.
  bool is_from_user = true;
  /// For a file from stable-audio-tools that has none beside it: its model JSON, or the path of that.
  std::string config;
  /// With which the user can name it.
  std::string key;

  bool empty() const { return text.empty(); }
  bool names_code() const { return text.starts_with("python:"); }
  bool is_path() const;
  /// Whether it is for Python to run, and not for the trainer.
  bool is_pretrained() const;
  /// Throws IoError for a path that leads nowhere, which may be a name without its prefix.
  void require_found() const;
};

/// The model that made a column, as its `made_by` records it.
struct Maker {
  std::uint64_t checksum = 0;
  /// A ModelName's text, with the revision on the hub. Empty for a codec of ours.
  std::string origin;

  /// "of the codec 0123456789abcdef from hf://kyutai/mimi@89091b3e".
  std::string phrase(std::string_view role) const;
  static std::optional<Maker> in(const std::string& made_by, std::string_view role);
};

inline constexpr std::string_view kCodecRole = "codec";
inline constexpr std::string_view kTextEncoderRole = "text encoder";
inline constexpr std::string_view kFeatureModelRole = "feature model";

}  // namespace shardwave
