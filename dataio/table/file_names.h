#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace shardwave {

// What a file's name tells of it.

/// What a folder is taken to hold: the first of these that it has. Text must be most of its files.
enum class FolderContent : std::uint8_t { kAudio, kTars, kArrays, kText, kNothing };

/// Empty if the name does not tell.
std::optional<FolderContent> content_by_name(std::string_view name);

/// Whether a file or folder is one that tools leave among the data: hidden, or Apple's resource forks.
bool is_clutter(std::string_view name);

/// Whether the name's last suffix, in any case, is that of an audio format.
bool has_audio_suffix(std::string_view name);
/// Of a .npy, .npz or .pt file.
bool has_array_suffix(std::string_view name);
/// Of a tar, plain or compressed.
bool has_tar_suffix(std::string_view name);

/// Such files mostly hold audio, so one that does not is worth a warning.
bool has_video_suffix(std::string_view name);

}  // namespace shardwave
