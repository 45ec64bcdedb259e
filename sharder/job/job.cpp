#include "shardwave/sharder/job/job.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/dataio/io/stand_in_locks.h"
#include "shardwave/dataio/io/temporary_names.h"
#include "shardwave/dataio/table/description.h"
#include "shardwave/sharder/job/stored.h"
#include "shardwave/sharder/shards/split_writer.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;
using namespace std::chrono_literals;

constexpr const char* kLockName = "lock";
constexpr const char* kTurnName = "turn";
constexpr std::string_view kClaimPrefix = "claim-";
constexpr const char* kPlanName = "plan.json";
constexpr const char* kRowsName = "rows";
constexpr const char* kPartsName = "parts";
constexpr const char* kNotesName = "notes.json";
constexpr const char* kFailureName = "failure.json";
constexpr const char* kPlanFormat = "shardwave-plan";

std::string record_name(std::uint64_t part) { return fmt::format("part-{}.json", part); }

[[noreturn]] void throw_foreign(const stdfs::path& out) {
  throw UsageError({.file = out}, "is not empty, and is not a prepared dataset",
                   "name a new or empty folder");
}

Json failure_of(const Error& error, const std::string& fingerprint) {
  const char* kind = dynamic_cast<const DataError*>(&error) != nullptr ? "data" : "io";
  return {{"fingerprint", fingerprint},
          {"at", std::chrono::system_clock::now().time_since_epoch().count()},
          {"kind", dynamic_cast<const UsageError*>(&error) != nullptr ? "usage" : kind},
          {"place", valid_utf8(to_string(error.place()))},
          {"finding", valid_utf8(error.finding())},
          {"remedy", valid_utf8(error.remedy())}};
}

[[noreturn]] void throw_again(const Json& failure) {
  const Place place{.file = failure.at("place")};
  if (failure.at("kind") == "usage") throw UsageError(place, failure.at("finding"), failure.at("remedy"));
  if (failure.at("kind") == "data") throw DataError(place, failure.at("finding"), failure.at("remedy"));
  throw IoError(place, failure.at("finding"), failure.at("remedy"));
}

}  // namespace

void require_same_recipe(const Json& stored, const Json& wanted, const stdfs::path& out,
                         const std::string& remedy) {
  Json both = wanted;
  both.update(stored);
  for (const auto& item : both.items()) {
    const Json before = stored.value(item.key(), Json());
    const Json now = wanted.value(item.key(), Json());
    if (before == now || item.key() == "source") continue;
    throw UsageError({.file = out},
                     fmt::format("already holds a dataset made with {} {}, not {}", item.key(),
                                 to_text(before), to_text(now)),
                     remedy);
  }
}

Job::Job(FileSystem& fs, stdfs::path out, Observer observer, std::optional<NodeCopy> copy)
    : fs_(fs),
      out_(std::move(out)),
      observer_(std::move(observer)),
      copy_(copy),
      hidden_(out_ / (copy ? kStageFolderName : kUnfinishedMarkerName)),
      work_(copy ? hidden_ / "job" : hidden_) {
  if (out_.empty()) throw UsageError({}, "the output folder has no name", "name a new or empty folder");
  make_folders(out_);
  if (copy_) {
    earlier_failure_ = stored_json_or_null(hidden_ / kFailureName);
  } else if (!stdfs::is_empty(out_) && !stamp_of(work_)) {  // In the order in which another makes them true.
    look_at_output();
    if (!published_) throw_foreign(out_);
  }
  take_turn();
}

Job::~Job() {
  try {
    if (has_turn_) leave();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next run removes it.
  }
}

Json Job::recipe_in(const stdfs::path& out) {
  // In this order, since another task may turn the one into the other meanwhile.
  for (const auto& [file, place] : {std::pair(out / kUnfinishedMarkerName / kPlanName, "/recipe"),
                                    std::pair(out / kDescriptionName, "/prepared/recipe")}) {
    try {
      const Json stored = stored_json(file);
      return stored.is_object() ? stored.value(Json::json_pointer(place), Json()) : Json();
    } catch (const Error&) {
      continue;  // If it is there and unreadable, the job will say so.
    }
  }
  return {};
}

std::uint64_t Job::run(const Plan& plan) {
  begin(plan);
  if (parts_.empty()) return 0;
  plan.set_up();
  if (!copy_) {
    has_turn_ = false;
    turn_.reset();
    lock_.value().unlock(0, 1);
  }
  plan.write(claim(plan.task));
  return publish_if_complete(plan);
}

void Job::share_outcome(const std::string& fingerprint, const std::function<void()>& work) const {
  const stdfs::path file = hidden_ / kFailureName;
  if (const Json failure = stored_json_or_null(file);
      failure != earlier_failure_ && failure.is_object() && failure.at("fingerprint") == fingerprint)
    throw_again(failure);
  try {
    work();
  } catch (const Error& error) {
    try {
      write_atomically(real_file_system(), file, bytes_of(to_text(failure_of(error, fingerprint)) + "\n"));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): each waiter then tries for itself.
    }
    throw;
  }
}

void Job::throw_busy() const {
  if (copy_) {
    throw IoError({.file = out_},
                  fmt::format("another process was still staging here after {} s", copy_->timeout.count()),
                  "check on it, or raise " + option("timeout_seconds"));
  }
  throw IoError({.file = out_}, "another `prepare` is writing here, or an `encode`",
                "wait for it, or name another folder");
}

bool Job::try_turn(std::chrono::milliseconds patience) {
  if (!lock_ || !lock_->is_at_its_path()) {
    make_folders(work_);
    lock_.emplace(hidden_ / kLockName, O_RDWR | O_CREAT);
  }
  if (!lock_->lock(patience, 0, 1) || !lock_->is_at_its_path()) return false;
  if (copy_) return true;  // No other node sees it, and its disk may be too full for a marker.
  std::unique_ptr<BusyMarker> turn = BusyMarker::take(work_ / kTurnName);
  // Whoever publishes removes the lock's file, and a lock on that excludes nobody.
  if (lock_->is_at_its_path()) turn_ = std::move(turn);
  return turn_ != nullptr;
}

void Job::take_turn() {
  // The folder may vanish under us as often as others publish or leave. A lasting fault comes each time.
  constexpr int kMostFaults = 10;
  const auto timeout = copy_ ? std::chrono::ceil<std::chrono::milliseconds>(copy_->timeout) : 24h;
  const auto start = std::chrono::steady_clock::now();
  bool has_warned = false;
  for (int faults = 0; !has_turn_;) {
    try {
      has_turn_ = try_turn(!copy_ ? 10s : has_waited_ ? timeout : 0ms);
      if (has_turn_) break;
      has_waited_ = true;
    } catch (const NoLocks&) {
      throw;
    } catch (const IoError&) {
      if (++faults == kMostFaults) throw;
    }
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > timeout) throw_busy();
    if (waited > 10s && !std::exchange(has_warned, true))
      observer_.warn(fmt::format("{}: waiting for another task to plan or to merge", out_.native()));
  }
  look_at_output();
}

void Job::look_at_output() {
  const stdfs::path file = out_ / kDescriptionName;
  if (copy_ || !stamp_of(file)) return;
  Json description = stored_json(file);
  if (!description.contains("prepared")) throw_foreign(out_);
  check_format(description, kDescriptionFormat, kDescriptionVersion, file);
  first_number_ = description["prepared"].value("parts", std::uint64_t{0});
  published_ = std::move(description);
}

void Job::leave() {
  has_turn_ = false;
  const bool has_work =
      stamp_of(work_ / kPlanName) && stored_json(work_ / kPlanName).at("first_number") == first_number_;
  if (!has_work) {
    remove_tree(work_ / kPlanName);
    remove_work_but({});
    remove_tree(work_ / kLockName);
  }
  turn_.reset();
  lock_.reset();  // NFS keeps a file, and so its folder, while it is open.
  if (std::error_code another_has_come; !has_work && !copy_) stdfs::remove(work_, another_has_come);
}

/// None for a copy, whose plan alone knows which files are its own.
std::vector<std::string> Job::names_in_dataset() const {
  return copy_ ? std::vector<std::string>() : names_in(out_);
}

std::vector<std::string> Job::unpublished_files(const std::vector<std::string>& outputs) const {
  std::vector<std::string> names = names_in_dataset();
  std::erase_if(names, [&](const std::string& name) {
    return part_of_shard(name) < first_number_ && std::ranges::count(outputs, name) == 0;
  });
  return names;
}

/// Nobody may be writing parts.
void Job::remove_temporaries() const {
  for (const std::string& name : names_in_dataset()) {
    if (is_temporary_name(name) || (part_of_shard(name) && name.ends_with(".partial")))
      remove_tree(out_ / name);
  }
}

void Job::remove_work_but(std::string_view kept) const {
  for (const std::string& name : names_in(work_)) {
    if (name != kLockName && name != kTurnName && name != kept) remove_tree(work_ / name);
  }
}

bool Job::lock_all_parts() const {
  return lock_.value().lock(2s, 1) && std::ranges::all_of(names_in(work_), [&](const std::string& name) {
           return !name.starts_with(kClaimPrefix) || BusyMarker::take(work_ / name) != nullptr;
         });
}

void Job::discard_other_plan(const Json& stored, const Json& recipe) {
  if (!lock_all_parts()) throw_busy();
  const bool is_published = stored.at("first_number") < first_number_;
  const std::vector<std::string> names = names_in(work_);
  if (!is_published &&
      std::ranges::any_of(names, [](const std::string& name) { return name.starts_with("part-"); })) {
    require_same_recipe(stored.at("recipe"), recipe, out_,
                        "pass the same options to finish it, or name another folder");
    observer_.warn(fmt::format(
        "{}: the source has changed, or another release began the work, so the unfinished work starts again",
        out_.native()));
  }
  // The records go first and the plan last, so that a kill leaves no record without its shards, and no shard
  // without the plan that owns it.
  remove_work_but(kPlanName);
  remove_temporaries();
  fs_.sync_folder(work_);
  for (const std::string& name :
       is_published ? std::vector<std::string>() : unpublished_files(stored.at("outputs")))
    remove_tree(out_ / name);
  remove_tree(work_ / kPlanName);
  lock_.value().unlock(1);
}

void Job::begin(const Plan& plan) {
  head_ = {{"format", kPlanFormat},
           {"version", 1},
           {"recipe", plan.recipe},
           {"outputs", plan.outputs},
           {"first_number", first_number_}};
  const auto has = [&](const char* name) { return stamp_of(work_ / name).has_value(); };
  if (has(kPlanName)) {
    const Json stored = stored_json(work_ / kPlanName);
    check_format(stored, kPlanFormat, 1, work_ / kPlanName);
    if (stored != head_ || !has(kRowsName) || !has(kPartsName) || !has(kNotesName))
      discard_other_plan(stored, plan.recipe);
  }
  if (!has(kPlanName)) {
    if (const std::vector<std::string> names = unpublished_files(plan.outputs); !names.empty()) {
      throw UsageError({.file = out_ / names.front()}, "is in the way, and is not part of this dataset",
                       "move it elsewhere");
    }
    const Division division = plan.divide();
    remove_work_but({});  // What a kill left of an earlier plan.
    if (division.parts.empty()) return;
    fs_.sync_folder(out_);
    write_atomically(fs_, work_ / kRowsName, std::as_bytes(std::span(division.rows)));
    write_atomically(fs_, work_ / kPartsName, std::as_bytes(std::span(division.parts)));
    write_atomically(fs_, work_ / kNotesName, bytes_of(division.notes));
    write_atomically(fs_, work_ / kPlanName, bytes_of(to_text(head_)));
  }
  parts_ = stored_records<Part>(work_ / kPartsName);
}

std::vector<PlannedRow> Job::rows_of(std::uint64_t part) const {
  return stored_records<PlannedRow>(work_ / kRowsName, parts_[part].first, parts_[part].count);
}

std::uint64_t Job::rows_in(const std::vector<std::uint64_t>& parts) const {
  std::uint64_t rows = 0;
  for (const std::uint64_t part : parts) rows += parts_[part].count;
  return rows;
}

Json Job::notes() const { return stored_json(work_ / kNotesName); }

void Job::finish(std::uint64_t part, const Json& record) const {
  write_atomically(fs_, work_ / record_name(part), bytes_of(to_text(record)));
}

Json Job::record_of(std::uint64_t part) const { return stored_json(work_ / record_name(part)); }

void Job::forget(std::uint64_t part) const { remove_tree(work_ / record_name(part)); }

std::vector<bool> Job::finished_parts() const {
  const std::vector<std::string> listed = names_in(work_);
  const std::set<std::string> names(listed.begin(), listed.end());
  std::vector<bool> finished(parts_.size());
  for (std::uint64_t part = 0; part < parts_.size(); ++part)
    finished[part] = names.contains(record_name(part));
  return finished;
}

/// False once another has published.
bool Job::is_still_planned() const {
  Json stored;
  try {
    stored = stored_json(work_ / kPlanName);
  } catch (const IoError&) {
    if (stamp_of(work_ / kPlanName)) throw;
    return false;
  }
  if (stored != head_ && stored.at("first_number") == first_number_) throw_busy();
  return stored == head_;
}

/// The task's parts that are not finished, which it then has to itself.
std::vector<std::uint64_t> Job::claim(const Share& task) {
  const auto edge = [&](int index) {
    return parts_.size() * static_cast<std::uint64_t>(index) / static_cast<std::uint64_t>(task.count);
  };
  const std::uint64_t first = edge(task.index);
  const std::uint64_t end = edge(task.index + 1);
  if (first == end) return {};
  if (!has_turn_) {
    if (!lock_.value().lock(2s, 1 + first, end - first)) throw_busy();
    try {
      claim_ = BusyMarker::take(work_ / fmt::format("{}{}-{}", kClaimPrefix, first, end));
    } catch (const IoError&) {
      if (is_still_planned()) throw;
      return {};
    }
    if (!claim_) throw_busy();
  }
  const std::vector<bool> finished = finished_parts();
  // Looked for last, since it goes before the records do: another has published since begin().
  if (!is_still_planned()) return {};
  std::vector<std::uint64_t> left;
  std::uint64_t bytes = 0;
  for (std::uint64_t part = first; part < end; ++part) {
    if (finished[part]) continue;
    left.push_back(part);
    bytes += parts_[part].bytes;
  }
  require_room(fs_, out_, bytes);
  return left;
}

std::uint64_t Job::publish_if_complete(const Plan& plan) {
  const std::uint64_t own_first_number = first_number_;
  claim_.reset();
  take_turn();
  const bool is_unpublished = first_number_ == own_first_number;
  const auto left =
      static_cast<std::uint64_t>(is_unpublished ? std::ranges::count(finished_parts(), false) : 0);
  if (is_unpublished && left == 0) {
    remove_temporaries();
    Json description = plan.merge();
    if (!copy_) description["prepared"]["parts"] = first_number_ + parts_.size();
    write_atomically(fs_, out_ / kDescriptionName, bytes_of(to_text(description, 1) + "\n"));
    look_at_output();
    remove_tree(work_ / kPlanName);
  }
  if (!copy_) leave();
  return left;
}

}  // namespace shardwave
