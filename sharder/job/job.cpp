#include "shardwave/sharder/job/job.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/byte_source.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/dataio/io/stand_in_locks.h"
#include "shardwave/dataio/io/temporary_names.h"
#include "shardwave/dataio/table/description.h"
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
constexpr const char* kPlanFormat = "shardwave-plan";

std::string record_name(std::uint64_t part) { return fmt::format("part-{}.json", part); }

Json read_json(const stdfs::path& path) {
  const ByteSourcePtr file = open_file(path);
  return parse_json(file->read_text(0, file->size()), path);
}

template <class Record>
std::vector<Record> read_records(const ByteSource& file, std::uint64_t first, std::uint64_t count) {
  std::vector<Record> records(count);
  file.read(first * sizeof(Record), std::as_writable_bytes(std::span(records)));
  return records;
}

[[noreturn]] void throw_foreign(const stdfs::path& out) {
  throw UsageError({.file = out}, "is not empty, and is not a prepared dataset",
                   "name a new or empty folder");
}

[[noreturn]] void throw_busy(const stdfs::path& out) {
  throw IoError({.file = out}, "another `prepare` is writing here, or an `encode`",
                "wait for it, or name another folder");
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

PackJob::PackJob(FileSystem& fs, stdfs::path out, Observer observer)
    : fs_(fs), out_(std::move(out)), work_(out_ / kUnfinishedMarkerName), observer_(std::move(observer)) {
  if (out_.empty()) throw UsageError({}, "the output folder has no name", "name a new or empty folder");
  make_folders(out_);
  // In the order in which another process makes these true.
  if (!stdfs::is_empty(out_) && !stamp_of(work_)) {
    look_at_output();
    if (!published_) throw_foreign(out_);
  }
  take_turn();
}

PackJob::~PackJob() {
  try {
    if (turn_) leave();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next run removes it.
  }
}

Json PackJob::recipe_in(const stdfs::path& out) {
  // In this order, since another task may turn the one into the other meanwhile.
  for (const auto& [file, place] : {std::pair(out / kUnfinishedMarkerName / kPlanName, "/recipe"),
                                    std::pair(out / kDescriptionName, "/prepared/recipe")}) {
    try {
      const Json stored = read_json(file);
      return stored.is_object() ? stored.value(Json::json_pointer(place), Json()) : Json();
    } catch (const Error&) {
      continue;  // If it is there and unreadable, the job will say so.
    }
  }
  return {};
}

void PackJob::remove_work_but(std::string_view kept) const {
  for (const std::string& name : names_in(work_)) {
    if (name != kLockName && name != kTurnName && name != kept) remove_tree(work_ / name);
  }
}

void PackJob::look_at_output() {
  const stdfs::path file = out_ / kDescriptionName;
  if (!stamp_of(file)) return;
  Json description = read_json(file);
  if (!description.contains("prepared")) throw_foreign(out_);
  check_format(description, kDescriptionFormat, kDescriptionVersion, file);
  first_number_ = description["prepared"].value("parts", std::uint64_t{0});
  published_ = std::move(description);
}

bool PackJob::try_turn() {
  if (!lock_ || !lock_->is_at_its_path()) {
    make_folders(work_);
    lock_.emplace(work_ / kLockName, O_RDWR | O_CREAT);
  }
  if (!lock_->lock(10s, 0, 1) || !lock_->is_at_its_path()) return false;
  std::unique_ptr<BusyMarker> turn = BusyMarker::take(work_ / kTurnName);
  // Whoever publishes removes the lock's file, and a lock on that excludes nobody.
  if (lock_->is_at_its_path()) turn_ = std::move(turn);
  return turn_ != nullptr;
}

void PackJob::take_turn() {
  // The folder may vanish under us as often as others publish or leave. A lasting fault comes each time.
  constexpr int kMostFaults = 10;
  const auto start = std::chrono::steady_clock::now();
  bool has_warned = false;
  for (int faults = 0; !turn_;) {
    try {
      if (try_turn()) break;
    } catch (const NoLocks&) {
      throw;
    } catch (const IoError&) {
      if (++faults == kMostFaults) throw;
    }
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > 24h) throw_busy(out_);
    if (waited > 10s && !std::exchange(has_warned, true))
      observer_.warn(fmt::format("{}: waiting for another task to plan or to merge", out_.native()));
  }
  look_at_output();
}

bool PackJob::lock_all_parts() const {
  return lock_.value().lock(2s, 1) && std::ranges::all_of(names_in(work_), [&](const std::string& name) {
           return !name.starts_with(kClaimPrefix) || BusyMarker::take(work_ / name) != nullptr;
         });
}

/// Nobody may be writing parts.
void PackJob::remove_temporaries() const {
  for (const std::string& name : names_in(out_)) {
    if (is_temporary_name(name) || (part_of_shard(name) && name.ends_with(".partial")))
      remove_tree(out_ / name);
  }
}

std::vector<std::string> PackJob::unpublished_files(const std::vector<std::string>& outputs) const {
  std::vector<std::string> names = names_in(out_);
  std::erase_if(names, [&](const std::string& name) {
    return part_of_shard(name) < first_number_ && std::ranges::count(outputs, name) == 0;
  });
  return names;
}

void PackJob::discard_other_plan(const Json& stored, const Json& recipe) {
  if (!lock_all_parts()) throw_busy(out_);
  const bool is_published = stored.at("first_number") < first_number_;
  const std::vector<std::string> names = names_in(work_);
  if (!is_published &&
      std::ranges::any_of(names, [](const std::string& name) { return name.starts_with("part-"); })) {
    require_same_recipe(stored.at("recipe"), recipe, out_,
                        "pass the same options to finish it, or name another folder");
    observer_.warn(
        fmt::format("{}: the source has changed, so the unfinished work starts again", out_.native()));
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

void PackJob::begin(const Json& recipe, const std::vector<std::string>& outputs,
                    const std::function<Plan()>& make_plan) {
  head_ = {{"format", kPlanFormat},
           {"version", 1},
           {"recipe", recipe},
           {"outputs", outputs},
           {"first_number", first_number_}};
  if (stamp_of(work_ / kPlanName)) {
    const Json stored = read_json(work_ / kPlanName);
    check_format(stored, kPlanFormat, 1, work_ / kPlanName);
    const auto has = [&](const char* name) { return stamp_of(work_ / name).has_value(); };
    if (stored != head_ || !has(kRowsName) || !has(kPartsName) || !has(kNotesName))
      discard_other_plan(stored, recipe);
  }
  if (!stamp_of(work_ / kPlanName)) {
    if (const std::vector<std::string> names = unpublished_files(outputs); !names.empty()) {
      throw UsageError({.file = out_ / names.front()}, "is in the way, and is not part of this dataset",
                       "move it elsewhere");
    }
    const Plan plan = make_plan();
    remove_work_but({});  // What a kill left of an earlier plan.
    if (plan.parts.empty()) return;
    fs_.sync_folder(out_);
    write_atomically(fs_, work_ / kRowsName, std::as_bytes(std::span(plan.rows)));
    write_atomically(fs_, work_ / kPartsName, std::as_bytes(std::span(plan.parts)));
    write_atomically(fs_, work_ / kNotesName, bytes_of(plan.notes));
    write_atomically(fs_, work_ / kPlanName, bytes_of(to_text(head_)));
  }
  const ByteSourcePtr parts = open_file(work_ / kPartsName);
  parts_ = read_records<Part>(*parts, 0, parts->size() / sizeof(Part));
  turn_.reset();
  lock_.value().unlock(0, 1);
}

void PackJob::leave() {
  std::unique_ptr<BusyMarker> turn = std::move(turn_);
  const bool has_work =
      stamp_of(work_ / kPlanName) && read_json(work_ / kPlanName).at("first_number") == first_number_;
  if (!has_work) {
    remove_tree(work_ / kPlanName);
    remove_work_but({});
    remove_tree(work_ / kLockName);
    turn.reset();
    lock_.reset();  // NFS keeps a file, and so its folder, while it is open.
    std::error_code another_has_come;
    stdfs::remove(work_, another_has_come);
  }
  turn.reset();
  lock_.reset();
}

std::vector<PlannedRow> PackJob::rows_of(std::uint64_t part) const {
  return read_records<PlannedRow>(*open_file(work_ / kRowsName), parts_[part].first, parts_[part].rows);
}

std::vector<bool> PackJob::finished_parts() const {
  const std::vector<std::string> listed = names_in(work_);
  const std::set<std::string> names(listed.begin(), listed.end());
  std::vector<bool> finished(parts_.size());
  for (std::uint64_t part = 0; part < parts_.size(); ++part)
    finished[part] = names.contains(record_name(part));
  return finished;
}

/// False once another has published.
bool PackJob::is_still_planned() const {
  Json stored;
  try {
    stored = read_json(work_ / kPlanName);
  } catch (const IoError&) {
    if (stamp_of(work_ / kPlanName)) throw;
    return false;
  }
  if (stored != head_ && stored.at("first_number") == first_number_) throw_busy(out_);
  return stored == head_;
}

std::vector<std::uint64_t> PackJob::claim(const Share& task) {
  const auto edge = [&](int index) {
    return parts_.size() * static_cast<std::uint64_t>(index) / static_cast<std::uint64_t>(task.count);
  };
  const std::uint64_t first = edge(task.index);
  const std::uint64_t end = edge(task.index + 1);
  if (first == end) return {};
  if (!lock_.value().lock(2s, 1 + first, end - first)) throw_busy(out_);
  try {
    claim_ = BusyMarker::take(work_ / fmt::format("{}{}-{}", kClaimPrefix, first, end));
  } catch (const IoError&) {
    if (is_still_planned()) throw;
    return {};
  }
  if (!claim_) throw_busy(out_);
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

void PackJob::finish(std::uint64_t part, const Json& record) {
  write_atomically(fs_, work_ / record_name(part), bytes_of(to_text(record)));
}

Json PackJob::record_of(std::uint64_t part) const { return read_json(work_ / record_name(part)); }

void PackJob::forget_parts() const {
  for (std::uint64_t part = 0; part < parts_.size(); ++part) remove_tree(work_ / record_name(part));
}

std::uint64_t PackJob::merge_if_complete(const std::function<Json(const Json& notes)>& merge) {
  const std::uint64_t own_first_number = first_number_;
  claim_.reset();
  take_turn();
  if (first_number_ == own_first_number) {
    if (const auto left = static_cast<std::uint64_t>(std::ranges::count(finished_parts(), false)); left > 0) {
      leave();
      return left;
    }
    remove_temporaries();
    Json description = merge(read_json(work_ / kNotesName));
    description["prepared"]["parts"] = first_number_ + parts_.size();
    write_atomically(fs_, out_ / kDescriptionName, bytes_of(to_text(description, 1) + "\n"));
    look_at_output();
  }
  leave();
  return 0;
}

}  // namespace shardwave
