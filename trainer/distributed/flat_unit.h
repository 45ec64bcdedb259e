#pragma once

#include <cstdint>
#include <vector>

#include "shardwave/trainer/distributed/team.h"
#include "shardwave/trainer/optim/share.h"

namespace shardwave {

/// Some parameters laid end to end in one buffer, which is cut into an equal shard for each rank, so that one
/// collective moves them all.
class FlatUnit {
 public:
  /// How the shards are gathered: the first `exact_members` in float32, and the others rounded to `type`. The
  /// shares themselves are never rounded.
  struct Wire {
    at::ScalarType type = at::kFloat;
    std::size_t exact_members = 0;
  };

  /// The `members` become views of the buffer. That of a unit that is not resident has memory only from
  /// start_gather() to release(). `team` outlives this object.
  FlatUnit(const Shares& members, bool is_resident, const Wire& wire, const Team& team);

  bool is_resident() const { return is_resident_; }
  const Shares& shares() const { return shares_; }

  void start_gather();
  void finish_gather();
  void release();

  /// Takes over a member's gradient. Returns whether that was the last one missing.
  bool collect(std::size_t member, const at::Tensor& gradient);
  /// Averages the collected gradients over the ranks, and adds this rank's shard to the shares' gradients.
  /// Throws if one is missing.
  void start_reduce();
  void finish_reduce();
  bool has_reduced() const { return has_reduced_; }
  void begin_pass() { has_reduced_ = false; }
  void drop_gradients();

  /// Of all its buffers that have memory now.
  std::uint64_t held_bytes() const;
  std::uint64_t whole_bytes() const { return whole_.nbytes(); }

 private:
  bool rounds() const { return wire_type_ != at::kFloat; }
  /// The shard in 16 bits, and then its first values again in 32, as bytes.
  at::Tensor packed_shard() const;
  void unpack(const at::Tensor& packed) const;

  const Team& team_;
  bool is_resident_;
  at::ScalarType wire_type_;
  /// At the start of the buffer.
  std::int64_t exact_values_ = 0;
  std::vector<std::int64_t> offsets_;
  at::Tensor whole_;
  at::Tensor shard_;
  Shares shares_;
  Team::Finish gathering_;
  /// All ranks' packed shards, while they are on their way.
  at::Tensor packed_;

  at::Tensor collected_;
  std::vector<bool> is_collected_;
  at::Tensor arriving_;
  Team::Finish reducing_;
  at::Tensor gradient_shard_;
  bool has_reduced_ = false;
};

}  // namespace shardwave
