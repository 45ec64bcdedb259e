#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "shardwave/dataio/index/index.h"
#include "shardwave/dataio/open_options.h"

namespace shardwave {

/// What a folder is taken to hold: the first of these that it has. Text must be most of its files.
enum class FolderContent : std::uint8_t { kAudio, kTars, kArrays, kText, kNothing };

/// The files of one kind below a folder, in byte order of their relative paths. A cheap handle; thread-safe.
class FolderListing {
 public:
  /// Walks the folder, unless the stored listing shows that none of its subfolders has changed.
  FolderListing(const std::string& folder, const OpenOptions& options);

  /// Tells of the files that were left out although they may hold audio.
  void warn_of_doubts(const std::string& folder, const Observer& observer) const;

  FolderContent content() const;
  std::uint64_t size() const;
  std::string_view path(std::uint64_t position) const;
  std::uint64_t identity() const;

 private:
  IndexPtr index_;
};

/// Whether a file or folder is one that tools leave among the data: hidden, or Apple's resource forks.
bool is_clutter(std::string_view name);

/// Whether the name's last suffix, in any case, is that of an audio format.
bool has_audio_suffix(std::string_view name);
/// Of a .npy, .npz or .pt file.
bool has_array_suffix(std::string_view name);
/// Of a tar, plain or compressed.
bool has_tar_suffix(std::string_view name);

}  // namespace shardwave
