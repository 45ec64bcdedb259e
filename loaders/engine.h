#pragma once

#include <chrono>
#include <future>
#include <memory>
#include <optional>
#include <thread>

#include "shardwave/loaders/fetch/fetch_ahead.h"

namespace shardwave {

struct Batch;

/// All that a loader's threads use. It delivers the batch of any step, and is quick if that is the next one.
class Engine {
 public:
  Engine(const std::vector<LoaderSource>& mixture, const LoaderOptions& options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  const LoaderSettings& settings() const { return settings_; }
  const BatchForm& form() const { return form_; }
  const Sampler& sampler() const { return *sampler_; }
  /// Leaves the order as it was if it throws.
  void set_order(OrderChoices choices, Changes changes);
  /// The same, for changes that leave the steps before `from_step` as they are.
  void change_order(Changes changes, std::int64_t from_step);

  /// True as soon as take() would not have to wait.
  bool wait(std::int64_t step, std::chrono::milliseconds patience);
  /// After a fault, the next call makes the batch anew.
  Batch take(std::int64_t step);
  /// Waits for the reads that are under way.
  void stop();
  bool is_running() const { return running_ != nullptr; }

  CacheSizes cache_sizes() const;
  const Activities& activities() const { return activities_; }
  std::uint64_t source_bytes() const { return supply_->source_bytes(); }

 private:
  struct Running;

  void open_supply();
  Running& running_at(std::int64_t step);

  LoaderSettings settings_;
  BatchForm form_;
  RowFields fields_;
  std::shared_ptr<const Sampler> sampler_;
  Activities activities_;
  std::unique_ptr<Supply> supply_;
  std::vector<std::future<void>> retiring_;
  std::unique_ptr<Running> running_;
  /// Set once the first batch is out.
  std::optional<std::jthread> checksumming_;
};

}  // namespace shardwave
