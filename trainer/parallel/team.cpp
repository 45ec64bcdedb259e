// c10d's C++ interface changes between LibTorch versions, so only this file uses it.
#include "shardwave/trainer/parallel/team.h"

#include <fmt/core.h>
#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>
#include <torch/csrc/distributed/c10d/reducer.hpp>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "shardwave/trainer/launch/launcher.h"
#include "shardwave/trainer/launch/peer_error.h"
#include "shardwave/trainer/launch/rendezvous.h"
#include "shardwave/trainer/nn/parameters.h"

namespace shardwave {
namespace {

using Gloo = c10d::ProcessGroupGloo;

using Clock = std::chrono::steady_clock;

constexpr std::int64_t kBucketBytes = std::int64_t{25} << 20U;

[[noreturn]] void throw_lost_contact(int rank, const std::exception& error) {
  const std::string_view detail = error.what();
  throw PeerError(
      {}, fmt::format("rank {} cannot reach the other ranks ({})", rank, detail.substr(0, detail.find('\n'))),
      "look for their errors, or raise parallel.timeout_s if one is only slow");
}

template <class Work>
void talking_to_peers(int rank, const Work& work) {
  try {
    work();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw_lost_contact(rank, error);
  }
}

c10::intrusive_ptr<c10d::Store> open_store(const Ranks& ranks, std::chrono::seconds timeout) {
  if (const std::optional<std::string> path = launcher_store_path()) {
    // Told of one more user than it has, the store never tries to delete the file, which has no name.
    auto store = c10::make_intrusive<c10d::FileStore>(*path, ranks.world_size + 1);
    store->setTimeout(timeout);
    return store;
  }
  const Rendezvous meeting = rendezvous_from_environment();
  const c10d::TCPStoreOptions options{.port = meeting.port,
                                      .isServer = ranks.rank == 0 && !meeting.served_by_launcher,
                                      .waitWorkers = false,
                                      .timeout = timeout};
  return c10::make_intrusive<c10d::PrefixStore>(meeting.key_prefix,
                                                c10::make_intrusive<c10d::TCPStore>(meeting.host, options));
}

c10::intrusive_ptr<Gloo::Options> gloo_options(const Ranks& ranks, std::chrono::seconds timeout) {
  if (ranks.local_world_size < ranks.world_size) return Gloo::Options::create_default(timeout);
  // Gloo has no authentication, so a job on one machine stays off the network.
  auto options = Gloo::Options::create(timeout);
  options->devices.push_back(Gloo::createDeviceForHostname("127.0.0.1"));
  return options;
}

/// Last parameters first, which is about the order in which their gradients arrive. The layout is never
/// rebuilt from the observed order, as PyTorch does after a step: it decides the order of the sums, so a
/// resumed run would round differently.
std::vector<std::vector<std::size_t>> fixed_buckets(const std::vector<at::Tensor>& parameters) {
  std::vector<std::vector<std::size_t>> buckets;
  std::int64_t room = 0;
  for (std::size_t index = parameters.size(); index-- > 0;) {
    if (room <= 0) {
      buckets.emplace_back();
      room = kBucketBytes;
    }
    buckets.back().push_back(index);
    room -= static_cast<std::int64_t>(parameters[index].nbytes());
  }
  return buckets;
}

class LoneAverager final : public GradientAverager {
 public:
  void backward(const at::Tensor& loss) override { loss.backward(); }
};

class BucketAverager final : public GradientAverager {
 public:
  BucketAverager(const std::vector<at::Tensor>& parameters,
                 const c10::intrusive_ptr<c10d::ProcessGroup>& group, Clock::duration& waited)
      : rank_(group->getRank()),
        waited_(waited),
        reducer_(new c10d::Reducer(parameters, fixed_buckets(parameters), group,
                                   /*expect_sparse_gradients=*/{}, kBucketBytes,
                                   /*find_unused_parameters=*/false, /*gradient_as_bucket_view=*/true,
                                   /*param_names=*/{}, kBucketBytes,
                                   /*skip_all_reduce_unused_params=*/false, /*use_python_reducer=*/false,
                                   /*bucket_bytes_cap_list=*/{})) {
    for (const at::Tensor& parameter : parameters)
      parameter.register_hook([last = last_gradient_](const at::Tensor&) { *last = Clock::now(); });
  }

  void backward(const at::Tensor& loss) override {
    reducer_->prepare_for_forward();
    reducer_->prepare_for_backward({});
    try {
      loss.backward();
    } catch (const std::exception& error) {
      // Autograd passes on a failed collective like any other exception.
      if (std::string_view(error.what()).find("gloo") == std::string_view::npos) throw;
      throw_lost_contact(rank_, error);
    }
    waited_ += Clock::now() - *last_gradient_;
  }

 private:
  int rank_;
  Clock::duration& waited_;
  std::shared_ptr<Clock::time_point> last_gradient_ = std::make_shared<Clock::time_point>();
  /// Held by pointer, since its destructor is declared as throwing.
  std::unique_ptr<c10d::Reducer> reducer_;
};

}  // namespace

struct Team::Connection {
  c10::intrusive_ptr<Gloo> gloo;
  c10::intrusive_ptr<c10d::ProcessGroup> group;
  Clock::duration waited{};

  /// `start` gives the collective's work.
  template <class Start>
  void await(const Start& start) {
    const Clock::time_point before = Clock::now();
    talking_to_peers(gloo->getRank(), [&] { start()->wait(); });
    waited += Clock::now() - before;
  }
};

void GradientAverager::accumulate(const at::Tensor& loss) { loss.backward(); }

Team::Team(const Ranks& ranks, std::chrono::seconds timeout) : ranks_(ranks) {
  if (ranks.world_size == 1) return;
  talking_to_peers(ranks.rank, [&] {
    const c10::intrusive_ptr<c10d::Store> store = open_store(ranks, timeout);
    const auto gloo =
        c10::make_intrusive<Gloo>(store, ranks.rank, ranks.world_size, gloo_options(ranks, timeout));
    const auto group = c10::make_intrusive<c10d::ProcessGroup>(store, ranks.rank, ranks.world_size);
    group->setBackend(at::kCPU, c10d::ProcessGroup::GLOO, gloo);
    group->setDefaultBackend(c10d::ProcessGroup::GLOO);
    connection_ = std::make_unique<Connection>(Connection{.gloo = gloo, .group = group});
  });
}

Team::~Team() = default;

void Team::sum(std::span<double> values) const {
  if (!connection_ || values.empty()) return;
  std::vector<at::Tensor> tensors{at::from_blob(values.data(), {std::ssize(values)}, at::kDouble)};
  connection_->await([&] { return connection_->gloo->allreduce(tensors); });
}

void Team::broadcast(std::span<std::byte> bytes) const {
  if (!connection_ || bytes.empty()) return;
  std::vector<at::Tensor> tensors{at::from_blob(bytes.data(), {std::ssize(bytes)}, at::kByte)};
  connection_->await([&] { return connection_->gloo->broadcast(tensors); });
}

std::string Team::broadcast(std::string text) const {
  std::array size{text.size()};
  broadcast(std::as_writable_bytes(std::span(size)));
  text.resize(size[0]);
  broadcast(std::as_writable_bytes(std::span(text)));
  return text;
}

double Team::waited_s() const {
  return connection_ ? std::chrono::duration<double>(connection_->waited).count() : 0;
}

void Team::wait_for_all() const {
  if (connection_) connection_->await([&] { return connection_->gloo->barrier(); });
}

std::unique_ptr<GradientAverager> Team::averager_for(const Parameters& parameters) const {
  if (!connection_) return std::make_unique<LoneAverager>();
  return std::make_unique<BucketAverager>(parameters.tensors(), connection_->group, connection_->waited);
}

}  // namespace shardwave
