#include "shardwave/dataio/sources/kinds.h"

namespace shardwave {

std::optional<Source> recognise_manifest(const Candidate& /*candidate*/, const OpenOptions& /*options*/) {
  return std::nullopt;
}

}  // namespace shardwave
