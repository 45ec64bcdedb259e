#include "shardwave/sharder/stage/stage.h"

#include <fmt/core.h>

#include <atomic>
#include <deque>
#include <future>

#include "shardwave/dataio/io/folders.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/io/retrying_storage.h"
#include "shardwave/dataio/table/description.h"
#include "shardwave/sharder/cache/verifying_storage.h"
#include "shardwave/sharder/launchers/launch.h"
#include "shardwave/sharder/stage/copies.h"
#include "shardwave/sharder/stage/packed_share.h"
#include "shardwave/sharder/stage/staged_files.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

void refuse_overlap(const std::string& source, const std::vector<SplitShare>& shares,
                    const stdfs::path& folder) {
  const bool is_listed = stdfs::is_directory(source) && !stamp_of(stdfs::path(source) / kDescriptionName);
  if (is_listed && is_within(folder, source)) {
    throw UsageError({.file = folder}, "lies inside the source, which the copies would join",
                     "name a folder outside it");
  }
  for (const SplitShare& share : shares) {
    for (const std::string& file : share.source_files()) {
      // A config may lie anywhere.
      if (!is_within(file, folder) ||
          (file == source && !share.dataset().layout().is_manifest && file.ends_with(".json")))
        continue;
      throw UsageError({.file = folder}, fmt::format("contains {}, which is part of the source", file),
                       "name a folder of its own");
    }
  }
}

class Stager {
 public:
  Stager(FileSystem& fs, const StageContext& context, StageFolder& folder)
      : fs_(fs), context_(context), folder_(folder) {}

  void run() {
    std::optional<StagePlan> plan = plan_own_layout(context_);
    std::vector<std::uint64_t> checksums;
    Json description{{"format", kDescriptionFormat}, {"version", kDescriptionVersion}};
    if (plan) {
      checksums = copy_all(plan->copies);
      description.update(plan->description);
    } else {
      description["splits"] = pack_all();
    }
    folder_.describe(description);
    check_result();
    folder_.finish(checksums);
  }

 private:
  void count(std::uint64_t bytes) {
    constexpr std::uint64_t kMegabyte = 1'000'000;
    const std::uint64_t done = done_bytes_ += bytes;
    context_.options.source.observer.progress(
        {"staging", "MB", std::min(done, total_bytes_) / kMegabyte, total_bytes_ / kMegabyte});
  }

  std::uint64_t copy_one(const Copy& copy) {
    const stdfs::path path = context_.folder / copy.name;
    RunningChecksum sum;
    if (stamp_of(path)) {
      copy_of_whole(context_, path).write([&](Bytes bytes) { sum.add(bytes); });
      return sum.value();
    }
    make_folders(path.parent_path());
    AtomicFile file(fs_, path);
    copy.write([&](Bytes bytes) {
      if (has_failed_) throw Abandoned();
      file.append(bytes);
      sum.add(bytes);
      count(bytes.size());
    });
    file.commit();
    return sum.value();
  }

  std::vector<std::uint64_t> copy_all(const std::vector<Copy>& copies) {
    std::vector<std::string> names(copies.size());
    std::ranges::transform(copies, names.begin(), &Copy::name);
    folder_.reserve(names);
    for (const Copy& copy : copies) total_bytes_ += stamp_of(context_.folder / copy.name) ? 0 : copy.bytes;
    require_room(fs_, context_.folder, total_bytes_);

    std::vector<std::uint64_t> checksums(copies.size());
    std::atomic<std::size_t> next = 0;
    const auto work = [&] {
      try {
        for (std::size_t i = next++; i < copies.size() && !has_failed_; i = next++)
          checksums[i] = copy_one(copies[i]);
      } catch (const Abandoned&) {
        return;
      } catch (...) {
        has_failed_ = true;
        throw;
      }
    };
    // They mostly wait, for the source or for a sync, so they are not counted in CPUs.
    constexpr std::size_t kThreads = 16;
    std::vector<std::future<void>> workers(std::min(kThreads, copies.size()));
    for (std::future<void>& worker : workers) worker = std::async(std::launch::async, work);
    for (std::future<void>& worker : workers) worker.get();
    return checksums;
  }

  Json pack_all() {
    std::deque<PackedShare> packed;
    std::vector<std::string> names;
    for (const SplitShare& share : context_.shares) {
      total_bytes_ += packed.emplace_back(context_, share).bytes();
      std::ranges::move(packed.back().names(), std::back_inserter(names));
    }
    if (context_.shares.front().dataset().format() != "prepared") {
      context_.options.source.observer.warn(fmt::format(
          "{}: its layout cannot be divided as it is, so the share is staged as shards", context_.source));
    }
    folder_.reserve(names);
    for (const std::string& name : names) remove_tree(context_.folder / name);
    require_room(fs_, context_.folder, total_bytes_);
    Json splits;
    for (std::size_t i = 0; i < packed.size(); ++i) {
      splits[context_.shares[i].dataset().split()] =
          packed[i].write(fs_, [&](std::uint64_t bytes) { count(bytes); });
    }
    return splits;
  }

  /// This also leaves the index ready for all ranks.
  void check_result() const {
    for (const SplitShare& share : context_.shares) {
      const Dataset staged(context_.folder,
                           {.split = share.dataset().split(),
                            .recheck = true,
                            .observer = {.progress = context_.options.source.observer.progress}});
      for (const std::string& name : share.columns()) {
        // It comes from a field, which no row of this share may have.
        if (name == "text" && std::ranges::count(staged.column_names(), name) == 0) continue;
        const Column& column = staged.column(name);
        if (column.unreadable().count > share.dataset().column(name).unreadable().count)
          column.require_readable();
      }
    }
  }

  struct Abandoned : std::exception {};

  FileSystem& fs_;
  const StageContext& context_;
  StageFolder& folder_;
  std::uint64_t total_bytes_ = 0;
  std::atomic<std::uint64_t> done_bytes_ = 0;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace

StageResult stage(const std::string& source, const stdfs::path& folder, const StageOptions& options,
                  FileSystem& fs) {
  if (folder.empty()) throw UsageError({}, "the folder has no name", "name one on the node's disk");
  require_writable_place(folder);
  if (!(options.timeout_s >= 0 && options.timeout_s < 1e9))
    throw UsageError({}, fmt::format("{} cannot be {}", option("timeout_seconds"), options.timeout_s),
                     "give it in seconds");
  StageResult result{.node = options.node ? *options.node : node_from_environment()};
  result.node.check("nodes");

  std::vector<SplitShare> shares;
  std::uint64_t fingerprint = 0;
  OpenOptions open = options.source;
  for (const std::string& name : splits_of(source, open)) {
    open.split = name;
    const SplitShare& share = shares.emplace_back(Dataset(source, open), options, result.node);
    fingerprint = checksum(record_bytes(share.fingerprint()), fingerprint);
    result.splits.push_back(share.summary());
  }
  refuse_overlap(source, shares, folder);

  const stdfs::path path = stdfs::weakly_canonical(stdfs::absolute(folder));
  StageFolder held(fs, path, result.node, fingerprint, options);
  result.was_reused = held.is_finished();
  if (result.was_reused) return result;
  const RetryingStorage retrying(local_storage(), options.source.observer);
  const VerifyingStorage storage(retrying);
  const StageContext context{source, shares, options, storage, path, held.scratch()};
  try {
    Stager(held.marking_fs(), context, held).run();
  } catch (const Error& error) {
    held.report(error);
    throw;
  }
  return result;
}

}  // namespace shardwave
