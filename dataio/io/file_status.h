#pragma once

#include <sys/stat.h>

#include <cstdint>

#include "shardwave/dataio/io/file.h"

namespace shardwave {

inline FileStamp stamp_from(const struct stat& status) {
  const std::uint64_t modified_ns = (static_cast<std::uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000U) +
                                    static_cast<std::uint64_t>(status.st_mtim.tv_nsec);
  return {.size = static_cast<std::uint64_t>(status.st_size),
          .modified_ns = static_cast<std::int64_t>(modified_ns)};
}

}  // namespace shardwave
