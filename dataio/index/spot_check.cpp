#include "shardwave/dataio/index/spot_check.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/waiting_work.h"
#include "shardwave/dataio/index/change_notes.h"
#include "shardwave/dataio/index/long_listings.h"
#include "shardwave/dataio/index/opening.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kWideSample = 10'000;

thread_local bool is_index_fresh = false;

/// The `i`th of so many `checks`, which include the first and the last of `count`.
std::uint64_t spread_evenly(std::uint64_t i, std::uint64_t checks, std::uint64_t count) {
  return checks == count || i == 0 ? i : i * (count - 1) / (checks - 1);
}

bool noted_are_unchanged(const WatchedFiles& files, const ChangeNotes& notes) {
  return std::ranges::all_of(notes.among(files), [&](std::uint64_t position) {
    if (!files.is_unchanged(position)) return false;
    forget_change(files, position);
    return true;
  });
}

/// Folders that take too long to list are left to the sweep, and clear `is_all`.
bool sample_is_unchanged(const WatchedFiles& files, std::uint64_t checks, std::atomic<bool>& is_all) {
  constexpr std::uint64_t kSharedPages = 16;
  const std::uint64_t top = files.role == WatchedFiles::Role::kFolders ? (checks + 1) / 2 : 0;
  return spot_check(checks, true, [&](std::uint64_t i) {
    const std::uint64_t position =
        i < top ? i : top + spread_evenly(i - top, checks - top, files.count - top);
    if (!needs_more_listing(files, position, 1 + (kSharedPages / checks)))
      return files.is_unchanged(position);
    is_all = false;
    return true;
  });
}

}  // namespace

bool spot_check(WatchedFiles files, Checks checks) {
  if (files.count == 0) return true;
  SourceWatch* watch = SourceWatch::current();
  if (watch != nullptr && is_index_fresh) {
    const bool is_all = checks == Checks::kAllEvenForLoaders || watch->allot(files) == files.count;
    watch->pass(std::move(files), is_all);
    return true;
  }
  if (watch == nullptr || checks == Checks::kAllEvenForLoaders) {
    const bool all = checks != Checks::kWideSample || files.count <= kWideSample;
    const bool holds = (all || noted_are_unchanged(files, ChangeNotes())) &&
                       spot_check(files.count, all, files.is_unchanged);
    if (holds && watch != nullptr) watch->pass(std::move(files), true);
    return holds;
  }
  if (watch->has_passed(files)) return true;
  const std::uint64_t allowed = watch->allot(files);
  std::atomic<bool> is_all = allowed == files.count;
  if (!is_all && !noted_are_unchanged(files, watch->opening().notes())) return false;
  if (!sample_is_unchanged(files, allowed, is_all)) return false;
  const bool has_left_folders = allowed == files.count && !is_all;
  if (has_left_folders && !noted_are_unchanged(files, watch->opening().notes())) return false;
  watch->pass(std::move(files), is_all);
  return true;
}

void watch_unchecked(const std::function<void()>& check) {
  if (SourceWatch::current() == nullptr) return;
  const auto reset = [](bool* flag) { *flag = false; };
  const std::unique_ptr<bool, decltype(reset)> fresh(&is_index_fresh);
  *fresh = true;
  check();
}

bool spot_check(std::uint64_t count, bool all, const std::function<bool(std::uint64_t)>& holds) {
  const std::uint64_t checks = all ? count : std::min(count, kWideSample);
  std::atomic<bool> passed = true;
  for_each_waiting(checks, [&](std::uint64_t i) {
    if (passed && !holds(spread_evenly(i, checks, count))) passed = false;
  });
  return passed;
}

}  // namespace shardwave
