#include "shardwave/dataio/sources/kinds.h"

namespace shardwave {

std::optional<Source> recognise_hdf5(const Candidate& /*candidate*/, const OpenOptions& /*options*/) {
  return std::nullopt;
}

}  // namespace shardwave
