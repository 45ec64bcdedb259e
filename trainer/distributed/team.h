#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "shardwave/loaders/options/ranks.h"

namespace at {
class Tensor;
}

namespace shardwave {

class Parameters;

/// Runs backward passes for one set of parameters, and averages their gradients over the ranks meanwhile.
class GradientAverager {
 public:
  virtual ~GradientAverager() = default;
  /// Adds to this rank's gradients, and sends nothing.
  virtual void accumulate(const at::Tensor& loss);
  /// Adds to them too, and then they are the averages.
  virtual void backward(const at::Tensor& loss) = 0;
};

/// The ranks of a job, joined through c10d: Gloo for the host, and NCCL for GPUs. Every rank makes the same
/// calls in the same order; one that fails or exceeds the timeout throws PeerError, which names the rank at
/// fault. A team of one opens no socket, unless SHARDWAVE_GROUP_OF_ONE is set, with which a machine with one
/// GPU can try NCCL and the sharding.
class Team {
 public:
  Team(const Ranks& ranks, std::chrono::seconds timeout);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  const Ranks& ranks() const { return ranks_; }
  /// Rank 0, which is in charge of the run folder.
  bool is_leader() const { return ranks_.rank == 0; }

  /// Whether its collectives go through c10d.
  bool is_group() const { return connection_ != nullptr; }

  /// Lets the collectives take tensors on the GPUs, if the ranks have chosen those. Throws UsageError if two
  /// have the same one.
  void connect_gpus();
  /// Once their work is done.
  void disconnect_gpus();

  /// For the message, if a rank is lost. Steps count from 1.
  void begin_step(std::int64_t step);

  /// Replaces each value by its sum over the ranks.
  void sum(std::span<double> values) const;
  void max(std::span<double> values) const;
  /// Overwrites `bytes` with those of the rank `from`.
  void broadcast(std::span<std::byte> bytes, int from = 0) const;
  /// That rank's `text`.
  std::string broadcast(std::string text, int from = 0) const;
  /// Each rank's `text` on rank 0, and nothing on the others.
  std::vector<std::string> gather(std::string text) const;
  void wait_for_all() const;
  /// The time that this rank has spent on collectives with nothing else to do.
  double waited_s() const;

  // On a GPU, these three make the current stream wait, and not the host.
  using Finish = std::function<void()>;
  void sum(const at::Tensor& tensor) const;
  /// Lays all ranks' `shard` end to end in `whole`, of which it may be a view. Only for a group.
  [[nodiscard]] Finish start_gather(const at::Tensor& whole, const at::Tensor& shard) const;
  /// Gives each rank its shard of the sum of all ranks' `whole`. Only for a group.
  [[nodiscard]] Finish start_scatter_sum(const at::Tensor& shard, const at::Tensor& whole) const;

  /// The result must not outlive this Team.
  std::unique_ptr<GradientAverager> averager_for(const Parameters& parameters) const;

 private:
  struct Connection;
  Ranks ranks_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace shardwave
