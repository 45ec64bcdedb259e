#include "shardwave/dataio/core/checksum.h"

#include <xxhash.h>
#ifdef SHARDWAVE_XXHASH_DISPATCH
// Redirects the calls below to versions that use the CPU's widest vectors.
#include <xxh_x86dispatch.h>
#endif

#include <new>

namespace shardwave {

std::uint64_t checksum(Bytes bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

void RunningChecksum::Free::operator()(XXH3_state_s* state) const noexcept { XXH3_freeState(state); }

RunningChecksum::RunningChecksum() : state_(XXH3_createState()) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(state_.get());
}

void RunningChecksum::add(Bytes bytes) { XXH3_64bits_update(state_.get(), bytes.data(), bytes.size()); }

std::uint64_t RunningChecksum::value() const { return XXH3_64bits_digest(state_.get()); }

}  // namespace shardwave
