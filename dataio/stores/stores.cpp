#include "shardwave/dataio/stores/stores.h"

#include <chrono>
#include <thread>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/path_memo.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/io/text_stream.h"
#include "shardwave/dataio/remote/hub_store.h"
#include "shardwave/dataio/remote/object_store.h"
#include "shardwave/dataio/remote/requests.h"
#include "shardwave/dataio/zips/zip_store.h"

namespace shardwave {
namespace {

class AllStores : public Storage {
 public:
  ByteSourcePtr open(const Cell& cell) const override { return store_of(cell.file).open(cell); }
};

const FileStore& store_by_scheme(std::string_view path) {
  if (!is_url(path)) return local_store();
  const std::string scheme = lower_case(path.substr(0, path.find(':')));
  if (scheme == "hf") return hub_store();
  return scheme == "s3" ? bucket_store() : web_store();
}

}  // namespace

const FileStore& store_of(std::string_view path) {
  const FileStore& store = store_by_scheme(path);
  return may_lead_into_zip(path) ? with_zips(store) : store;
}

const Storage& local_storage() {
  static const AllStores storage;
  return storage;
}

void refresh_stores() { look_at_objects_anew(); }

std::filesystem::path path_from(const std::filesystem::path& folder, const std::string& name) {
  const FileStore& own = store_of(name);
  return own.is_remote() ? own.absolute(name)
                         : std::filesystem::path(store_of(folder.native()).join(folder, name));
}

std::string read_text_file(const std::string& path) { return read_small_text(open_file(path)); }

bool is_offered(const std::string& path) {
  try {
    return stamp_of(path).has_value();
  } catch (const AccessDenied&) {
    return false;
  }
}

std::optional<FileStamp> settled_stamp_of(const std::string& path) {
  using namespace std::chrono_literals;
  const std::optional<FileStamp> stamp = stamp_of(path);
  if (!stamp || stamp->modified_ns < 0) return stamp;
  const std::chrono::nanoseconds modified(stamp->modified_ns);
  const std::chrono::nanoseconds tick = modified % 1s == 0ns ? 1020ms : 20ms;
  const auto age = std::chrono::system_clock::now().time_since_epoch() - modified;
  if (age < 0ns || age >= tick) return stamp;
  const PathMemo::Use afresh(nullptr);
  std::this_thread::sleep_for(tick - age);
  return stamp_of(path);
}

FileStamp existing_stamp(const std::string& path) {
  if (const std::optional<FileStamp> stamp = settled_stamp_of(path)) return *stamp;
  throw IoError({.file = path}, "no such file", "check the path");
}

void check_unchanged_while_indexing(const std::string& path, const FileStamp& stamp) {
  if (stamp_of(path) == stamp) return;
  throw IoError({.file = path}, "changed while it was being indexed",
                "wait until it is written, and start again");
}

}  // namespace shardwave
