#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shardwave/dataio/formats/tar/tar_set.h"

namespace shardwave {

/// The N of a tar that is called audio_N.tar, as NeMo's are.
std::optional<std::uint64_t> nemo_shard_number(std::string_view tar_name);

/// Finds the sample that a line of a manifest means. Thread-safe.
class SampleFinder {
 public:
  /// With `by_folder`, each search stays among the tars of one folder.
  SampleFinder(const TarSet& tars, bool by_folder);

  /// `name` is a member's name with any suffix or none, or the path of which NeMo made that name. Throws
  /// DataError, without a place, if several samples have it.
  std::optional<std::uint64_t> find(std::string_view name, std::string_view folder,
                                    std::optional<std::uint64_t> shard_id) const;

 private:
  std::optional<std::uint64_t> find_exactly(std::string_view name, std::uint64_t scope) const;

  const TarSet& tars_;
  /// Whether a shard_id tells the tar.
  bool numbered_;
  /// The hash of a name and its scope, and the sample; sorted.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> entries_;
};

}  // namespace shardwave
