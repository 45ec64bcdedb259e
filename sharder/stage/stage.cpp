#include "shardwave/sharder/stage/stage.h"

#include <fmt/core.h>

#include <atomic>
#include <future>
#include <ranges>

#include "shardwave/dataio/io/folders.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/io/retrying_storage.h"
#include "shardwave/dataio/table/description.h"
#include "shardwave/sharder/cache/verifying_storage.h"
#include "shardwave/sharder/job/job.h"
#include "shardwave/sharder/launchers/launch.h"
#include "shardwave/sharder/stage/copies.h"
#include "shardwave/sharder/stage/staged_files.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

void refuse_overlap(const std::string& source, const std::vector<SplitShare>& shares,
                    const stdfs::path& folder) {
  if (is_listed_folder(source) && is_within(folder, source)) {
    throw UsageError({.file = folder}, "lies inside the source, which the copies would join",
                     "name a folder outside it");
  }
  for (const SplitShare& share : shares) {
    for (const std::string& file : share.source_files()) {
      // A config may lie anywhere.
      if (!is_within(file, folder) ||
          (file == source && !share.dataset().layout().divides_by_rows && file.ends_with(".json")))
        continue;
      throw UsageError({.file = folder}, fmt::format("contains {}, which is part of the source", file),
                       "name a folder of its own");
    }
  }
}

/// The plan of a node's share. Its parts are runs of pieces: files, or else the shards of a split.
class Stager {
 public:
  Stager(Job& job, const StageContext& context, StagedFiles& files, std::string fingerprint)
      : job_(job), context_(context), files_(files), fingerprint_(std::move(fingerprint)) {}

  void run() {
    if (const std::optional<OwnLayout> layout = plan_own_layout(context_)) {
      copy_all(*layout);
    } else {
      pack_all();
    }
    files_.admit_readers();
    check_result();
    files_.finish(checksums_);
  }

 private:
  using WritePiece = std::function<Json(std::uint64_t piece)>;

  /// `write` makes a piece, and `describe` gets what that returned for each.
  void run_job(std::uint64_t pieces, const std::function<bool(std::uint64_t)>& is_missing,
               std::size_t threads, const WritePiece& write,
               const std::function<Json(const Json& results)>& describe) {
    require_room(job_.fs(), context_.folder, total_bytes_);
    constexpr std::uint64_t kMostParts = 256;
    Division division;
    division.add_runs(0, pieces, 1 + (pieces / kMostParts));
    // A scratch disk may have lost files since their part was finished.
    const auto forget_missing = [&] {
      for (std::uint64_t number = 0; number < division.parts.size(); ++number) {
        const Part& part = division.parts[number];
        if (std::ranges::any_of(std::views::iota(part.first, part.first + part.count), is_missing))
          job_.forget(number);
      }
    };
    const auto merge = [&] {
      Json results;
      for (std::uint64_t part = 0; part < division.parts.size(); ++part)
        std::ranges::copy(job_.record_of(part), std::back_inserter(results));
      Json description{{"format", kDescriptionFormat}, {"version", kDescriptionVersion}};
      description.update(describe(results));
      return description;
    };
    job_.run({.recipe = {{"source", fmt::format("{} {}", fingerprint_, pieces)}},
              .divide = [&] { return division; },
              .set_up = forget_missing,
              .write = [&](const auto& parts) { write_parts(parts, threads, write); },
              .merge = merge});
  }

  /// With one thread it is the caller's, whose limit on cores then holds.
  void write_parts(const std::vector<std::uint64_t>& parts, std::size_t threads, const WritePiece& write) {
    std::atomic<std::size_t> next = 0;
    const auto work = [&] {
      try {
        for (std::size_t i = next++; i < parts.size() && !has_failed_; i = next++) {
          const Part& part = job_.parts()[parts[i]];
          Json results;
          for (std::uint64_t piece = 0; piece < part.count; ++piece)
            results.push_back(write(part.first + piece));
          job_.finish(parts[i], results);
        }
      } catch (const Abandoned&) {
        return;
      } catch (...) {
        has_failed_ = true;
        throw;
      }
    };
    std::vector<std::future<void>> workers(std::min(threads, parts.size()));
    for (std::future<void>& worker : workers)
      worker = std::async(threads > 1 ? std::launch::async : std::launch::deferred, work);
    for (std::future<void>& worker : workers) worker.get();
  }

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
    AtomicFile file(job_.fs(), path);
    copy.write([&](Bytes bytes) {
      if (has_failed_) throw Abandoned();
      file.append(bytes);
      sum.add(bytes);
      count(bytes.size());
    });
    file.commit();
    return sum.value();
  }

  void copy_all(const OwnLayout& layout) {
    std::vector<std::string> names(layout.copies.size());
    std::ranges::transform(layout.copies, names.begin(), &Copy::name);
    files_.reserve(names);
    const auto is_missing = [&](std::uint64_t i) { return !stamp_of(context_.folder / names[i]); };
    for (std::size_t i = 0; i < names.size(); ++i) total_bytes_ += is_missing(i) ? layout.copies[i].bytes : 0;
    // They mostly wait, for the source or for a sync, so they are not counted in CPUs.
    constexpr std::size_t kThreads = 16;
    const auto write = [&](std::uint64_t i) { return copy_one(layout.copies[i]); };
    run_job(names.size(), is_missing, kThreads, write, [&](const Json& checksums) {
      checksums.get_to(checksums_);
      return layout.description;
    });
  }

  void pack_all() {
    std::vector<PackedShare> packed;
    std::vector<std::string> names;
    for (const SplitShare& share : context_.shares) {
      total_bytes_ += packed.emplace_back(plan_shards(context_, share)).bytes;
      std::ranges::copy(packed.back().names, std::back_inserter(names));
    }
    if (!context_.shares.front().dataset().traits().is_packed) {
      context_.options.source.observer.warn(fmt::format(
          "{}: its layout cannot be divided as it is, so the share is staged as shards", context_.source));
    }
    files_.reserve(names);
    for (const std::string& name : names) remove_tree(context_.folder / name);
    const auto write = [&](std::uint64_t i) {
      return packed[i].write(job_.fs(), [&](std::uint64_t bytes) { count(bytes); });
    };
    const auto is_missing = [](std::uint64_t) { return true; };
    run_job(packed.size(), is_missing, 1, write, [&](const Json& sections) {
      Json description;
      for (std::size_t i = 0; i < packed.size(); ++i)
        description["splits"][context_.shares[i].dataset().split()] = sections[i];
      return description;
    });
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

  Job& job_;
  const StageContext& context_;
  StagedFiles& files_;
  std::string fingerprint_;
  std::vector<std::uint64_t> checksums_;
  std::uint64_t total_bytes_ = 0;
  std::atomic<std::uint64_t> done_bytes_ = 0;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace

StageResult stage(const std::string& source, const stdfs::path& folder, const StageOptions& options,
                  FileSystem& fs) {
  if (folder.empty()) throw UsageError({}, "the folder has no name", "name one on the node's disk");
  require_writable_place(folder);
  StageOptions given = options;
  for (const Option& row : options_of(given)) row.check();
  StageResult result{.node = options.node ? *options.node : node_from_environment()};
  result.node.check("nodes");

  std::vector<SplitShare> shares;
  std::uint64_t fingerprint = 0;
  for (const Dataset& split : open_splits(source, options.source)) {
    const SplitShare& share = shares.emplace_back(split, options, result.node);
    fingerprint = checksum(record_bytes(share.fingerprint()), fingerprint);
    result.splits.push_back(share.summary());
  }
  refuse_overlap(source, shares, folder);

  const stdfs::path path = stdfs::weakly_canonical(stdfs::absolute(folder));
  StagedFiles files(fs, path, result.node, to_hex(fingerprint));
  Job job(files, path, {}, NodeCopy{std::chrono::duration<double>(options.timeout_seconds)});
  files.take_over(options.replace, job.has_waited());
  result.was_reused = files.is_finished();
  if (result.was_reused) return result;
  const RetryingStorage retrying(local_storage(), options.source.observer);
  const VerifyingStorage storage(retrying);
  const StageContext context{source, shares, options, storage, path, job.work_folder()};
  job.share_outcome(to_hex(fingerprint), [&] { Stager(job, context, files, to_hex(fingerprint)).run(); });
  return result;
}

}  // namespace shardwave
