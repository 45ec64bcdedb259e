#pragma once

#include "shardwave/dataio/core/error.h"

namespace shardwave {

/// Another rank went away or fell silent. That rank's own fault, if it has one, is the one worth printing.
class PeerError : public IoError {
 public:
  using IoError::IoError;
};

}  // namespace shardwave
