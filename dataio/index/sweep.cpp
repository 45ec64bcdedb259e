#include "shardwave/dataio/index/sweep.h"

#include <numeric>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/index/change_notes.h"
#include "shardwave/dataio/index/long_listings.h"
#include "shardwave/dataio/index/opening.h"

namespace shardwave {
namespace {

bool shows_change(const WatchedFiles& files, std::uint64_t position) {
  try {
    return !files.is_unchanged(position);
  } catch (const DataError&) {
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool note_among(const WatchedFiles& files, const std::string& path) {
  for (std::uint64_t position = 0; position < files.count; ++position) {
    if (files.path_of(position) == path) return shows_change(files, position) && note_change(files, position);
  }
  return false;
}

}  // namespace

Sweep::Sweep(std::vector<WatchedFiles> sets, int rank, int world_size)
    : sets_(std::move(sets)),
      rank_(static_cast<std::uint64_t>(rank)),
      world_size_(static_cast<std::uint64_t>(world_size)),
      due_(sets_.size()) {
  std::iota(due_.begin(), due_.end(), 0);
  for (const WatchedFiles& files : sets_) key_ += files.key;
  earlier_rounds_ = swept_rounds(key_);
}

bool Sweep::is_done() const { return due_.empty(); }

void Sweep::step(std::vector<Finding>& findings) {
  const std::size_t set = due_.back();
  const WatchedFiles& files = sets_[set];
  const std::uint64_t first = rank_ * files.count / world_size_;
  const std::uint64_t share = ((rank_ + 1) * files.count / world_size_) - first;
  // The shares move on with the rounds, so in time a node with an index folder of its own sees all files too.
  const std::uint64_t position = ((earlier_rounds_ % files.count) + first + round_) % files.count;
  if (round_ < share && needs_more_listing(files, position, 1)) return;
  due_.pop_back();
  if (round_ < share && shows_change(files, position)) {
    const bool was_read = files.role == WatchedFiles::Role::kData && files.is_read(position);
    findings.push_back({set, files.path_of(position), was_read, note_change(files, position)});
  } else if (round_ + 1 < share) {
    later_.push_back(set);
  }
  if (!due_.empty()) return;
  due_.swap(later_);
  ++round_;
}

void Sweep::note_progress() const {
  if (round_ > 0) note_swept_rounds(key_, earlier_rounds_ + round_);
}

bool note_if_changed(const SourceWatch* watch, const std::string& path) {
  if (watch == nullptr) return false;
  bool is_noted = false;
  for (const SourceWatch::Passed& passed : watch->passed())
    is_noted = (passed.files.role == WatchedFiles::Role::kData && note_among(passed.files, path)) || is_noted;
  return is_noted;
}

const char* remedy_for_change(bool is_noted) {
  return is_noted ? "start again, and it will be indexed anew"
                  : "run `shardwave index` on the dataset and start again";
}

void throw_if_restart_helps(const IoError& failure) {
  // Other findings, such as that a file is gone, have remedies of their own.
  if (failure.remedy() == remedy_for_change(false))
    throw IoError(failure.place(), failure.finding(), remedy_for_change(true));
}

}  // namespace shardwave
