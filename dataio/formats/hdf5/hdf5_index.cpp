#include "shardwave/dataio/formats/hdf5/hdf5_index.h"

#include <map>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/index/spot_check.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

struct LinkedRecord {
  TextRef path;
  FileStamp stamp;
  /// The path starts in the main file's folder, wherever that is mounted.
  std::uint64_t is_beside = 0;
};

FileStamp stamp_of_linked(const std::string& path) {
  try {
    return settled_stamp_of(path).value_or(FileStamp{});
  } catch (const Error&) {
    return {};  // The library tries places that may be closed to us.
  }
}

std::string normal_path(const std::string& path) {
  return store_of(path).is_remote() ? path : absolute_path(path).lexically_normal().native();
}

/// With its closing slash.
std::string folder_of_main(const std::string& main_file) {
  const std::string whole = normal_path(main_file);
  return whole.substr(0, whole.rfind('/') + 1);
}

/// The other files on which an index depends. While it lives, it gets what this thread notes.
class LinkedFiles {
 public:
  explicit LinkedFiles(std::string main_file)
      : main_file_(std::move(main_file)), outer_(std::exchange(current, this)) {}
  LinkedFiles(const LinkedFiles&) = delete;
  LinkedFiles& operator=(const LinkedFiles&) = delete;
  ~LinkedFiles() { current = outer_; }

  void note(const std::string& path) {
    if (path != main_file_ && !stamps_.contains(path)) stamps_.emplace(path, stamp_of_linked(path));
  }

  void write(IndexWriter& writer) const {
    const std::string folder = folder_of_main(main_file_);
    for (const auto& [path, stamp] : stamps_) {
      // Without dots, which may lead elsewhere behind a link.
      const std::string whole = path.find("..") == std::string::npos ? normal_path(path) : "";
      const bool is_beside = whole.starts_with(folder);
      const TextRef text =
          writer.section("linked paths").add_text(is_beside ? whole.substr(folder.size()) : path);
      writer.section("linked").add(LinkedRecord{text, stamp, is_beside ? 1U : 0U});
    }
  }

  static inline thread_local LinkedFiles* current = nullptr;

 private:
  std::string main_file_;
  std::map<std::string, FileStamp> stamps_;
  LinkedFiles* outer_;
};

bool linked_files_are_unchanged(const Index& index, const std::string& main_file, bool recheck) {
  const auto records = index.records<LinkedRecord>("linked");
  if (records.size() == 0) return true;
  const std::string folder = folder_of_main(main_file);
  const auto path_of = [folder, records, kept = index.shared_from_this()](std::uint64_t i) {
    const std::string path(records[i].path.in(kept->records<char>("linked paths")));
    return records[i].is_beside != 0 ? folder + path : path;
  };
  return spot_check(
      {.key = checksum(folder + to_text(index.summary()), records.size()),
       .count = records.size(),
       .path_of = path_of,
       .is_unchanged = [=](std::uint64_t i) { return stamp_of_linked(path_of(i)) == records[i].stamp; }},
      unless_rechecking(recheck, Checks::kAll));
}

}  // namespace

void note_linked_file(const std::string& path) {
  if (LinkedFiles::current != nullptr) LinkedFiles::current->note(path);
}

Hdf5Index open_hdf5_index(const std::string& path, const std::string& kind, std::uint64_t inputs,
                          const BuildHdf5Index& build, const OpenOptions& options) {
  const FileStamp stamp = existing_stamp(path);
  const auto build_whole = [&](IndexWriter& writer) {
    LinkedFiles linked(path);
    Json summary = build(Hdf5File(path), stamp.size, writer);
    linked.write(writer);
    check_unchanged_while_indexing(path, stamp);
    return summary;
  };
  const IndexRequest request{
      .source = path,
      .kind = "hdf5-3 " + kind,
      .inputs = checksum(record_bytes(stamp), inputs),
      .is_current =
          [&](const Index& index) { return linked_files_are_unchanged(index, path, options.recheck); },
      .build = build_whole};
  return {.path = path, .stamp = stamp, .index = open_index(request, options)};
}

}  // namespace shardwave
