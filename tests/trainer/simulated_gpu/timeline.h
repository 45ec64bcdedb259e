#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

// The simulated GPU does all work at once, on the calling thread. This keeps the order that a real one would
// promise, to find what relies on more.
namespace shardwave::simulated {

inline constexpr std::size_t kStreams = 8;

/// For each stream, the number of its operations that come before some point.
using Moment = std::array<std::uint64_t, kStreams>;

struct Access {
  std::size_t first_byte = 0;
  std::size_t end_byte = 0;
  bool writes = false;

  auto operator<=>(const Access&) const = default;
};

/// What has been done to one allocation.
struct History {
  std::size_t allocating_stream = 0;
  /// The streams that the allocator was told of.
  std::array<bool, kStreams> is_recorded{};
  /// For each stream, its last operation that made such an access.
  std::array<std::map<Access, std::uint64_t>, kStreams> accesses;
};

/// Thread-safe.
class Timeline {
 public:
  /// Queues an access. Returns false if it races with one on another stream.
  bool access(std::size_t stream, History& history, const Access& access);
  /// Whether the allocating stream could reuse the memory now, without harm to the others.
  bool may_free(const History& history);

  /// After all that is queued on `stream`.
  Moment now(std::size_t stream);
  Moment after_all();
  void make_wait(std::size_t stream, const Moment& moment);
  /// Runs `finish` once the host has waited for all that is queued on `stream`, and no sooner.
  void upon_completion(std::size_t stream, std::function<void()> finish);
  void note_upload(std::size_t stream);
  /// Returns whether the GPU will then run dry: it has had all its inputs. Never returns if it hangs.
  bool wait_on_host(const Moment& moment);

  /// As in a collective that a rank will never join.
  void hang();
  bool hangs();

 private:
  struct Pending {
    std::size_t stream = 0;
    std::uint64_t operation = 0;
    std::function<void()> finish;
  };

  /// What is queued later also follows all that the host has waited for.
  Moment& clock_of(std::size_t stream);

  std::mutex mutex_;
  Moment host_{};
  std::array<Moment, kStreams> streams_{};
  std::vector<Pending> pending_;
  Pending last_upload_;
  bool hangs_ = false;
};

Timeline& timeline();

}  // namespace shardwave::simulated
