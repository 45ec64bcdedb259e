#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "shardwave/dataio/core/lazy.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/index/shared_journal.h"

namespace shardwave {

struct WorkRequest {
  /// These two are those of the index that the results go into.
  std::filesystem::path source;
  std::string kind;
  WorkItems items;
  /// Gives an item's result. Thread-safe.
  std::function<std::string(std::uint64_t number)> work;
  /// Whether a result is taken over when the list of items changes.
  std::function<bool(std::string_view result)> is_lasting = [](std::string_view) { return true; };
  /// For Progress.
  std::string_view task;
  /// After so long without a new result, what other processes have claimed is done here too.
  std::chrono::milliseconds patience = std::chrono::minutes(1);
};

/// Slow work on many items, which ends in an index. All processes with the same index folder share it and
/// keep its results in a SharedJournal, so each item is done once, whoever needs it first. Thread-safe.
class SharedWork {
 public:
  SharedWork(WorkRequest request, OpenOptions options)
      : request_(std::move(request)), options_(std::move(options)) {}

  /// Null unless it is stored.
  IndexPtr find_index() const;
  /// Opens the index. If there is none, it does all that is left, together with whoever else is at it, and
  /// then calls `build`, which wants for_each_result().
  IndexPtr finish(const std::function<Json(IndexWriter&)>& build) const;
  /// In order.
  void for_each_result(const std::function<void(std::uint64_t number, std::string_view result)>& take) const;

  std::optional<std::string> find_result(std::uint64_t number) const;
  /// Does the item unless it has been done.
  std::string result(std::uint64_t number) const;

  /// Does what is left of the items in [first, end), and waits for those that others have claimed.
  void do_range(std::uint64_t first, std::uint64_t end) const;
  /// Does items that nobody has claimed, one at a time, until there are none or it is told to stop.
  void help(const std::stop_token& stop) const;

  /// The sum of `weight_of` over the items in [first, end) that have not been done.
  std::uint64_t weight_left(std::uint64_t first, std::uint64_t end,
                            const std::function<std::uint64_t(std::uint64_t number)>& weight_of) const;

 private:
  class Sweep;
  struct Opened {
    std::mutex mutex;
    std::optional<SharedJournal> journal;
    /// Empty for a journal that lasts for this process only.
    std::filesystem::path path;
  };

  IndexRequest index_request() const;
  Opened& opened() const;
  SharedJournal& journal() const { return opened().journal.value(); }

  WorkRequest request_;
  OpenOptions options_;
  PerProcess<Opened> opened_;
};

}  // namespace shardwave
