#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "shardwave/dataio/io/storage.h"

namespace shardwave {

/// What has been learnt of local paths while sources are opened. Formats and indexes ask about the same few
/// paths again and again, and on a shared file system each question goes to a server. Thread-safe.
class PathMemo {
 public:
  /// While it lives, the local store answers this thread from `memo`. Stamps and open files, which go out of
  /// date, are remembered only for so long. With null, the store looks everything up afresh.
  class Use {
   public:
    explicit Use(PathMemo* memo);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

    /// Null if this thread has no memo.
    static Use* current();

    // As in FileStore.
    EntryKind kind(const std::string& path);
    std::optional<FileStamp> stamp(const std::string& path);
    std::filesystem::path real(const std::filesystem::path& absolute);
    ByteSourcePtr file(const std::string& path, const std::function<ByteSourcePtr()>& open);

   private:
    struct Entry {
      EntryKind kind = EntryKind::kMissing;
      bool is_link = false;
    };
    friend class PathMemo;

    Entry entry(const std::string& path);
    Entry look_up(const std::string& path);

    PathMemo* memo_;
    Use* outer_;
    std::map<std::string, std::optional<FileStamp>> stamps_;
    std::map<std::string, ByteSourcePtr> files_;
  };

 private:
  std::mutex mutex_;
  /// By absolute path, and only of what exists.
  std::map<std::string, Use::Entry> entries_;
  std::map<std::string, std::filesystem::path> link_targets_;
};

}  // namespace shardwave
