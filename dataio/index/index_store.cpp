#include "shardwave/dataio/index/index_store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <tbb/parallel_for.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <optional>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/io/file_system.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

fs::path path_from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

IndexPtr open_if_current(const fs::path& path, const IndexRequest& request) {
  IndexPtr index;
  try {
    index = std::make_shared<Index>(File::open_regular(path));
  } catch (const Error&) {
    return nullptr;
  }
  const bool current = index->summary().value("inputs", "") == to_hex(request.inputs) &&
                       (!request.is_current || request.is_current(*index));
  return current ? index : nullptr;
}

void build(const IndexRequest& request, IndexWriter writer, const std::function<void(Bytes)>& sink) {
  Json summary = request.build(writer);
  summary["inputs"] = to_hex(request.inputs);
  writer.finish(summary, sink);
}

IndexPtr build_unnamed(const IndexRequest& request) {
  const fs::path folder = fs::temp_directory_path();
  const File file = File::temporary(folder);
  std::uint64_t size = 0;
  build(request, {folder, {}}, [&](Bytes bytes) {
    file.write(size, bytes);
    size += bytes.size();
  });
  return std::make_shared<Index>(file);
}

std::optional<File> lock_for_building(const fs::path& stem, const IndexRequest& request,
                                      const Observer& observer) {
  try {
    make_folders(stem.parent_path());
    File lock(stem.string() + ".lock", O_RDWR | O_CREAT);
    if (lock.lock(5s)) return lock;
    observer.warn(fmt::format("waiting for another process that is indexing {}", request.source.string()));
    if (lock.lock(2h)) return lock;
  } catch (const IoError& error) {
    observer.warn(
        fmt::format("the index will not be kept ({}: {}); set SHARDWAVE_INDEX_DIR to a writable folder",
                    error.place().file, error.finding()));
  }
  return std::nullopt;
}

}  // namespace

fs::path index_folder() {
  if (fs::path named = path_from_environment("SHARDWAVE_INDEX_DIR"); !named.empty()) return named;
  if (const fs::path cache = path_from_environment("XDG_CACHE_HOME"); !cache.empty()) {
    return cache / "shardwave/index";
  }
  const fs::path home = path_from_environment("HOME");
  return home.empty() ? home : home / ".cache/shardwave/index";
}

IndexPtr open_index(const IndexRequest& request, const OpenOptions& options) {
  const fs::path folder = index_folder();
  if (folder.empty()) return build_unnamed(request);
  const fs::path stem =
      folder / to_hex(checksum(fs::weakly_canonical(request.source).string(), checksum(request.kind)));
  const fs::path path = stem.string() + ".index";
  if (IndexPtr index = open_if_current(path, request)) return index;

  const std::optional<File> lock = lock_for_building(stem, request, options.observer);
  if (!lock) return build_unnamed(request);
  if (IndexPtr index = open_if_current(path, request)) return index;
  AtomicFile file(real_file_system(), path);
  build(request, {folder, stem.string() + ".journal"}, [&](Bytes bytes) { file.append(bytes); });
  file.commit();
  return std::make_shared<Index>(File::open_regular(path));
}

bool spot_check(std::uint64_t count, bool all, const std::function<bool(std::uint64_t)>& holds) {
  constexpr std::uint64_t kSample = 10'000;
  const std::uint64_t checks = all ? count : std::min(count, kSample);
  std::atomic<bool> passed = true;
  tbb::parallel_for(std::uint64_t{0}, checks, [&](std::uint64_t i) {
    if (passed && !holds(checks == count ? i : i * (count - 1) / (checks - 1))) passed = false;
  });
  return passed;
}

}  // namespace shardwave
