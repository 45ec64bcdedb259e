#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "shardwave/dataio/core/recent.h"
#include "shardwave/dataio/zips/zip_archive.h"

namespace shardwave {

/// What a path means once zips are taken for folders.
struct ZipPlace {
  enum class Within : std::uint8_t { kNothing, kZip, kSet };

  Within within = Within::kNothing;
  /// The zip, the pattern of zips, or else the whole path.
  std::string outer;
  /// Without a slash at either end. Empty at the top.
  std::string inner;
};

/// The zips of one store. Their directories stay in memory. Thread-safe.
class ZipPlaces {
 public:
  explicit ZipPlaces(const FileStore& store) : store_(store) {}

  /// With `trusting`, a zip that has been read is taken to be still there, which saves a look-up.
  ZipPlace locate(const std::string& path, bool trusting = false) const;
  /// The zip as it is now or, with `trusting`, as it was last read.
  std::shared_ptr<const ZipArchive> archive(const std::string& zip, bool trusting = false) const;

 private:
  struct Slot;

  std::shared_ptr<Slot> slot_of(const std::string& zip) const;
  bool is_zip_file(const std::string& path, bool trusting) const;
  ZipPlace below(ZipPlace::Within within, const std::string& outer, const std::string& rest,
                 bool trusting) const;

  const FileStore& store_;
  mutable Recent<Slot> slots_{1U << 16U};
};

/// The end of the first part, at or after `from`, that is named like a zip. npos if there is none.
std::size_t end_of_zip_name(std::string_view path, std::size_t from = 0);

}  // namespace shardwave
