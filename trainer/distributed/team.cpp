// c10d's C++ interface changes between LibTorch versions, so only this file and gpu_link.cpp use it.
#include "shardwave/trainer/distributed/team.h"

#include <c10/util/Logging.h>
#include <fmt/core.h>
#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>
#include <torch/csrc/distributed/c10d/reducer.hpp>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <future>
#include <map>
#include <thread>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/sharder/launchers/launcher.h"
#include "shardwave/sharder/launchers/peer_error.h"
#include "shardwave/trainer/device/choice.h"
#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/distributed/gpu_link.h"
#include "shardwave/trainer/launch/network.h"
#include "shardwave/trainer/launch/roll_call.h"
#include "shardwave/trainer/nn/parameters.h"

namespace shardwave {
namespace {

using Gloo = c10d::ProcessGroupGloo;

using Clock = std::chrono::steady_clock;

constexpr std::int64_t kBucketBytes = std::int64_t{25} << 20U;

using Store = c10::intrusive_ptr<c10d::Store>;

class StoreBoard final : public Board {
 public:
  explicit StoreBoard(Store store) : store_(std::move(store)) {}

  const Store& store() const { return store_; }

  std::optional<std::string> find(const std::string& key) override {
    return store_->check({key}) ? std::optional(store_->get_to_str(key)) : std::nullopt;
  }
  void set(const std::string& key, const std::string& value) override { store_->set(key, value); }
  void append(const std::string& key, const std::string& value) override {
    store_->append(key, {value.begin(), value.end()});
  }
  std::int64_t add(const std::string& key, std::int64_t amount) override { return store_->add(key, amount); }

 private:
  Store store_;
};

/// Returns `work()`, or throws PeerError with `failure`. A frozen server holds its clients beyond any timeout
/// of theirs, so the work has a thread that can be left behind, and must own all that it uses.
template <class Work>
auto at_the_start(std::chrono::seconds timeout, const PeerError& failure, Work work) {
  // So that the work's own deadline, which has more to tell, comes first.
  constexpr std::chrono::seconds kGrace(5);
  std::packaged_task<decltype(work())()> task(std::move(work));
  auto result = task.get_future();
  std::thread thread(std::move(task));
  if (result.wait_for(timeout + kGrace) != std::future_status::ready) {
    thread.detach();
    throw PeerError(failure);
  }
  thread.join();
  try {
    return result.get();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw PeerError({}, fmt::format("{} ({})", failure.finding(), gist_of(error)), failure.remedy());
  }
}

Store open_store(const Ranks& ranks, const Rendezvous& meeting, std::chrono::seconds timeout) {
  if (meeting.file) {
    // Told of one more user than it has, the store never tries to delete the file, which has no name.
    auto store = c10::make_intrusive<c10d::FileStore>(*meeting.file, ranks.world_size + 1);
    store->setTimeout(timeout);
    return store;
  }
  c10d::TCPStoreOptions options{.port = meeting.port,
                                .isServer = ranks.rank == 0 && !meeting.served_by_launcher,
                                .waitWorkers = false,
                                .timeout = timeout};
  try {
    if (options.isServer && meeting.is_on_one_machine)
      options.masterListenFd = listen_on_loopback(meeting.port);
    return c10::make_intrusive<c10d::PrefixStore>(meeting.key_prefix,
                                                  c10::make_intrusive<c10d::TCPStore>(meeting.host, options));
  } catch (const std::exception& error) {
    if (!options.isServer) throw;
    throw IoError({}, fmt::format("{} cannot listen ({})", meeting.server(), gist_of(error)),
                  "set MASTER_PORT to a free port, and MASTER_ADDR to the machine of rank 0");
  }
}

c10::intrusive_ptr<Gloo::Options> gloo_options(const Rendezvous& meeting, const Roster& roster,
                                               std::chrono::seconds timeout) {
  // Gloo has no authentication, so a job on one machine stays off the network.
  if (!meeting.is_on_one_machine && std::getenv("GLOO_SOCKET_IFNAME") != nullptr)
    return Gloo::Options::create_default(timeout);
  auto options = Gloo::Options::create(timeout);
  options->devices.push_back(Gloo::createDeviceForHostname(roster.address));
  return options;
}

/// The store's client warns with a stack trace when its server has gone, which the roll call expects.
void silence_warnings() {
  if (std::getenv("TORCH_CPP_LOG_LEVEL") == nullptr && std::getenv("SHARDWAVE_GPU_WAITS") == nullptr)
    FLAGS_caffe2_log_level = c10::GLOG_ERROR;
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

class FixedReducer final : public c10d::Reducer {
 public:
  FixedReducer(const std::vector<at::Tensor>& parameters, const c10::intrusive_ptr<c10d::ProcessGroup>& group)
      : c10d::Reducer(parameters, fixed_buckets(parameters), group,
                      /*expect_sparse_gradients=*/{}, kBucketBytes,
                      /*find_unused_parameters=*/false, /*gradient_as_bucket_view=*/true,
                      /*param_names=*/{}, kBucketBytes,
                      /*skip_all_reduce_unused_params=*/false, /*use_python_reducer=*/false,
                      /*bucket_bytes_cap_list=*/{}) {
    // Until its buckets count as rebuilt, it notes the order of the gradients of every step, without bound.
    has_rebuilt_bucket_ = true;
  }
};

class BucketAverager final : public GradientAverager {
 public:
  BucketAverager(const std::vector<at::Tensor>& parameters,
                 const c10::intrusive_ptr<c10d::ProcessGroup>& group, RollCall& roll_call, Watchdog* watchdog,
                 Clock::duration& waited)
      : roll_call_(roll_call),
        watchdog_(watchdog),
        waited_(waited),
        reducer_(new FixedReducer(parameters, group)) {
    for (const at::Tensor& parameter : parameters) {
      parameter.register_hook(
          [last = last_gradient_, strides = parameter.strides().vec()](const at::Tensor& gradient) {
            *last = Clock::now();
            // An axis of length 1 may come with any stride. Autograd keeps that, and the reducer compares it.
            return gradient.is_contiguous() && gradient.strides() != strides
                       ? gradient.as_strided(gradient.sizes(), strides)
                       : gradient;
          });
    }
  }

  void backward(const at::Tensor& loss) override {
    roll_call_.begin_collective();
    const Watchdog::InCollective watched(watchdog_);
    reducer_->prepare_for_forward();
    reducer_->prepare_for_backward({});
    try {
      loss.backward();
    } catch (const std::exception& error) {
      // Autograd passes on a failed collective like any other exception.
      if (std::string_view(error.what()).find("gloo") == std::string_view::npos &&
          dynamic_cast<const c10::DistError*>(&error) == nullptr)
        throw;
      roll_call_.blame(error);
    }
    waited_ += Clock::now() - *last_gradient_;
  }

 private:
  RollCall& roll_call_;
  Watchdog* watchdog_;
  Clock::duration& waited_;
  std::shared_ptr<Clock::time_point> last_gradient_ = std::make_shared<Clock::time_point>();
  /// Held by pointer, since its destructor is declared as throwing.
  std::unique_ptr<FixedReducer> reducer_;
};

}  // namespace

struct Team::Connection {
  c10::intrusive_ptr<Gloo> gloo;
  c10::intrusive_ptr<c10d::ProcessGroup> group;
  /// Ends before Gloo does, so that a rank that is leaving gives no answer.
  std::unique_ptr<RollCall> roll_call;
  Store store;
  std::vector<std::string> nodes;
  GpuLink::Options gpu_options;
  std::unique_ptr<GpuLink> gpus;
  Clock::duration waited{};

  Watchdog* watchdog() const { return gpus ? &gpus->watchdog() : nullptr; }

  c10::intrusive_ptr<c10d::Backend> backend_of(const at::Tensor& tensor) const {
    return group->getBackend(tensor.device().type());
  }

  /// `start` gives the collective's work.
  template <class Start>
  Finish begin(const Start& start) {
    roll_call->begin_collective();
    c10::intrusive_ptr<c10d::Work> work;
    blocked_in([&] { work = start(); });
    return [this, work] { blocked_in([&] { work->wait(); }); };
  }

  template <class Start>
  void await(const Start& start) {
    begin(start)();
  }

  template <class Call>
  void blocked_in(const Call& call) {
    const Clock::time_point before = Clock::now();
    try {
      const Watchdog::InCollective watched(watchdog());
      call();
    } catch (const std::exception& error) {
      roll_call->blame(error);
    }
    waited += Clock::now() - before;
  }
};

void GradientAverager::accumulate(const at::Tensor& loss) { loss.backward(); }

Team::Team(const Ranks& ranks, std::chrono::seconds timeout) : ranks_(ranks) {
  if (ranks.world_size == 1 && std::getenv("SHARDWAVE_GROUP_OF_ONE") == nullptr) return;
  const Rendezvous meeting = rendezvous_from_environment(ranks);
  const std::string gave_up = fmt::format("rank {} gave up at the start: it cannot reach", ranks.rank);
  const PeerError no_store({}, fmt::format("{} {}", gave_up, meeting.server()),
                           "look for errors there, check MASTER_ADDR, or raise parallel.timeout_s");
  const auto gathered = at_the_start(timeout, no_store, [=, deadline = Clock::now() + timeout] {
    const auto board = std::make_shared<StoreBoard>(open_store(ranks, meeting, timeout));
    if (!meeting.file) silence_warnings();
    return std::pair(board, gather_ranks(*board, ranks, meeting, deadline));
  });
  const Roster& roster = gathered.second;
  const Store store = c10::make_intrusive<c10d::PrefixStore>(roster.attempt, gathered.first->store());
  const PeerError no_peers({}, gave_up + " the other ranks",
                           "look for their errors, or name a network that all share in GLOO_SOCKET_IFNAME");
  const auto gloo = at_the_start(timeout, no_peers, [=] {
    return c10::make_intrusive<Gloo>(store, ranks.rank, ranks.world_size,
                                     gloo_options(meeting, roster, timeout));
  });
  const auto group = c10::make_intrusive<c10d::ProcessGroup>(store, ranks.rank, ranks.world_size);
  group->setBackend(at::kCPU, c10d::ProcessGroup::GLOO, gloo);
  group->setDefaultBackend(c10d::ProcessGroup::GLOO);
  connection_ = std::make_unique<Connection>(Connection{
      .gloo = gloo,
      .group = group,
      .roll_call = std::make_unique<RollCall>(gathered.first, ranks, meeting, roster),
      .store = store,
      .nodes = roster.nodes,
      .gpu_options = {.ranks = ranks, .is_on_one_machine = meeting.is_on_one_machine, .timeout = timeout}});
}

Team::~Team() = default;

void Team::connect_gpus() {
  if (!connection_ || model_device().is_cpu()) return;
  std::vector<double> gpus(static_cast<std::size_t>(ranks_.world_size));
  // As many bits as a double holds.
  gpus[static_cast<std::size_t>(ranks_.rank)] =
      static_cast<double>(checksum(gpu_module().identity(model_device().index())) >> 11U);
  sum(gpus);
  std::map<double, int> users;
  for (int rank = 0; const double gpu : gpus) {
    if (const auto [first, is_new] = users.emplace(gpu, rank); !is_new) {
      throw UsageError({},
                       fmt::format("{} on {} have the same GPU", name_ranks({first->second, rank}),
                                   connection_->nodes.at(static_cast<std::size_t>(rank))),
                       "start one rank for each GPU, and check CUDA_VISIBLE_DEVICES or srun's "
                       "--gpus-per-node; or set device=cpu");
    }
    ++rank;
  }
  connection_->gpus =
      std::make_unique<GpuLink>(connection_->store, connection_->gpu_options, *connection_->roll_call);
  connection_->group->setBackend(at::kCUDA, c10d::ProcessGroup::NCCL, connection_->gpus->backend());
  // NCCL meets through the store, which nobody else can use meanwhile. Now all are here, so that is brief.
  sum(at::zeros({1}, model_device()));
}

void Team::disconnect_gpus() {
  if (!connection_ || !connection_->gpus) return;
  connection_->blocked_in([&] { connection_->gpus->close(); });
  connection_->gpus.reset();
}

void Team::begin_step(std::int64_t step) {
  mark_step_for_waits(step);
  if (!connection_) return;
  connection_->roll_call->begin_step(step);
  tell_launcher_of_step(step);
}

void Team::sum(std::span<double> values) const {
  if (connection_ && !values.empty()) sum(at::from_blob(values.data(), {std::ssize(values)}, at::kDouble));
}

void Team::max(std::span<double> values) const {
  if (!connection_ || values.empty()) return;
  std::vector<at::Tensor> tensors{at::from_blob(values.data(), {std::ssize(values)}, at::kDouble)};
  connection_->await(
      [&] { return connection_->gloo->allreduce(tensors, {.reduceOp = c10d::ReduceOp::MAX}); });
}

void Team::sum(const at::Tensor& tensor) const {
  if (!connection_) return;
  std::vector<at::Tensor> tensors{tensor};
  connection_->await([&] { return connection_->backend_of(tensor)->allreduce(tensors); });
}

Team::Finish Team::start_gather(const at::Tensor& whole, const at::Tensor& shard) const {
  at::Tensor output = whole;
  // Only NCCL promises to work in place.
  at::Tensor input = shard.is_cpu() && shard.is_alias_of(whole) ? shard.clone() : shard;
  return connection_->begin([&] { return connection_->backend_of(whole)->_allgather_base(output, input); });
}

Team::Finish Team::start_scatter_sum(const at::Tensor& shard, const at::Tensor& whole) const {
  at::Tensor output = shard;
  at::Tensor input = whole;
  return connection_->begin(
      [&] { return connection_->backend_of(whole)->_reduce_scatter_base(output, input); });
}

void Team::broadcast(std::span<std::byte> bytes, int from) const {
  if (!connection_ || bytes.empty()) return;
  std::vector<at::Tensor> tensors{at::from_blob(bytes.data(), {std::ssize(bytes)}, at::kByte)};
  connection_->await([&] { return connection_->gloo->broadcast(tensors, {.rootRank = from}); });
}

std::string Team::broadcast(std::string text, int from) const {
  std::array size{text.size()};
  broadcast(std::as_writable_bytes(std::span(size)), from);
  text.resize(size[0]);
  broadcast(std::as_writable_bytes(std::span(text)), from);
  return text;
}

std::vector<std::string> Team::gather(std::string text) const {
  if (!connection_) return {std::move(text)};
  std::vector<double> sizes(static_cast<std::size_t>(ranks_.world_size));
  sizes[static_cast<std::size_t>(ranks_.rank)] = static_cast<double>(text.size());
  sum(sizes);
  // Gloo wants them all of one size, which is not 0.
  text.resize(static_cast<std::size_t>(std::ranges::max(sizes)) + 1);
  const auto bytes_in = [](std::string& held) {
    return at::from_blob(held.data(), {std::ssize(held)}, at::kByte);
  };
  std::vector<std::string> texts(is_leader() ? sizes.size() : 0, text);
  std::vector<at::Tensor> own{bytes_in(text)};
  std::vector<std::vector<at::Tensor>> all(is_leader() ? 1 : 0);
  for (std::string& received : texts) all.front().push_back(bytes_in(received));
  connection_->await([&] { return connection_->gloo->gather(all, own); });
  for (std::size_t rank = 0; rank < texts.size(); ++rank)
    texts[rank].resize(static_cast<std::size_t>(sizes[rank]));
  return texts;
}

double Team::waited_s() const {
  return connection_ ? std::chrono::duration<double>(connection_->waited).count() : 0;
}

void Team::wait_for_all() const {
  if (connection_) connection_->await([&] { return connection_->gloo->barrier(); });
}

std::unique_ptr<GradientAverager> Team::averager_for(const Parameters& parameters) const {
  if (!connection_) return std::make_unique<LoneAverager>();
  return std::make_unique<BucketAverager>(parameters.tensors(), connection_->group, *connection_->roll_call,
                                          connection_->watchdog(), connection_->waited);
}

}  // namespace shardwave
