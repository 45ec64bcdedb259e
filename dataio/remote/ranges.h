#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/file.h"
#include "shardwave/dataio/remote/url.h"

namespace shardwave {

/// One state of an object.
struct ObjectVersion {
  Url url;
  /// By stamp_of_object().
  FileStamp stamp;
  /// Its ETag, else the time of its last change. Empty if the server tells neither, or was not asked.
  std::string tag;
};

/// Asks the store. Empty if it has no such object.
std::optional<ObjectVersion> fetch_version(const Url& url);

/// Fills `out`, on several connections if it is large. Throws IoError if the object has changed.
void fetch_range(const ObjectVersion& object, std::uint64_t offset, std::span<std::byte> out);

class ObjectChanged : public IoError {
 public:
  using IoError::IoError;
};

[[noreturn]] void throw_object_changed(const Url& url);

}  // namespace shardwave
