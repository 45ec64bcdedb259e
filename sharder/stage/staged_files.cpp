#include "shardwave/sharder/stage/staged_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <set>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/dataio/table/description.h"
#include "shardwave/sharder/job/stored.h"
#include "shardwave/sharder/launchers/launch.h"
#include "shardwave/sharder/stage/open_files.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

constexpr const char* kFormat = "shardwave-stage";
// These lie in the hidden folder.
constexpr const char* kClaimName = "claim.json";
constexpr const char* kRecordsName = "files.jsonl";

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return valid_utf8(name.data());
}

std::vector<std::string> split_file(const stdfs::path& path, char divider) {
  if (!stamp_of(path)) return {};
  const std::string text = stored_text(path);
  std::vector<std::string> pieces;
  for (std::size_t start = 0, end = 0; (end = text.find(divider, start)) != std::string::npos;
       start = end + 1)
    pieces.push_back(text.substr(start, end - start));
  return pieces;
}

bool is_there(const stdfs::path& path) {
  std::error_code absent;
  return stdfs::exists(stdfs::symlink_status(path, absent));
}

}  // namespace

bool is_reserved_name(const std::string& name) {
  return name == kStageDoneName || name == kDescriptionName || name.starts_with(kStageFolderName);
}

StagedFiles::StagedFiles(FileSystem& fs, stdfs::path folder, Share node, const std::string& fingerprint)
    : fs_(fs),
      path_(std::move(folder)),
      own_(path_ / kStageFolderName),
      claim_{{"format", kFormat},       {"version", 1},        {"fingerprint", fingerprint},
             {"node_rank", node.index}, {"nodes", node.count}, {"host", host_name()},
             {"launch", launch_id()}} {}

bool StagedFiles::is_claimed() const { return stored_json_or_null(own_ / kClaimName) == claim_; }

void StagedFiles::write_claim() const {
  write_atomically(fs_, own_ / kClaimName, bytes_of(to_text(claim_) + "\n"));
}

std::int64_t StagedFiles::mark() const {
  return settled_stamp_of(own_ / kStageNamesName).value_or(FileStamp{}).modified_ns;
}

void StagedFiles::sync(const File& file) {
  constexpr std::int64_t kSecondNs = 1'000'000'000;
  const std::int64_t own_time = mark();
  const std::array<timespec, 2> times{
      {{.tv_nsec = UTIME_OMIT}, {.tv_sec = own_time / kSecondNs, .tv_nsec = own_time % kSecondNs}}};
  if (::futimens(file.descriptor(), times.data()) != 0) throw_system_error(file.path(), "write", errno);
  fs_.sync(file);
}

void StagedFiles::take_over(bool replace, bool was_at_work) const {
  Json claim = stored_json_or_null(own_ / kClaimName);
  if (claim.is_null()) return;
  check_format(claim, kFormat, 1, own_ / kClaimName);
  const bool is_same_share = claim["fingerprint"] == claim_["fingerprint"];
  // It may be an earlier launch's, and must now count as this one's.
  if (is_same_share && claim != claim_) write_claim();
  if (is_same_share || replace) return;
  const bool is_sibling = claim["nodes"] == claim_["nodes"] && claim["node_rank"] != claim_["node_rank"];
  const bool is_elsewhere = claim["host"] != claim_["host"] && claim["node_rank"] != claim_["node_rank"];
  if (!is_elsewhere && !(is_sibling && (was_at_work || claim["launch"] == claim_["launch"]))) return;
  throw UsageError({.file = path_},
                   fmt::format("is in use by node {} of {}, on {}", to_text(claim["node_rank"]),
                               to_text(claim["nodes"]), claim.value("host", "")),
                   fmt::format("give each node a folder of its own, or pass {} if that node is done with it",
                               option("replace", "true")));
}

std::vector<std::string> StagedFiles::owned_names() const { return split_file(own_ / kStageNamesName, '\0'); }

std::optional<std::vector<std::string>> StagedFiles::changed_files() const {
  const std::vector<std::string> names = owned_names();
  const std::vector<std::string> records = split_file(own_ / kRecordsName, '\n');
  if (names.empty() || records.size() != names.size()) return std::nullopt;
  std::vector<std::string> changed;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Json record = parse_json(records[i], own_ / kRecordsName);
    if (stamp_of(path_ / names[i]) != FileStamp{record.at("bytes"), record.at("modified_ns")})
      changed.push_back(names[i]);
  }
  return changed;
}

bool StagedFiles::is_finished() const {
  return is_claimed() && stamp_of(path_ / kStageDoneName) && changed_files() == std::vector<std::string>();
}

void StagedFiles::remove_owned(const std::string& name) const {
  for (const stdfs::path& file : {path_ / name, partial_path(path_ / name)}) {
    if (::unlink(file.c_str()) != 0 && errno != ENOENT && errno != ENOTDIR)
      throw_system_error(file, "delete", errno);
  }
  for (stdfs::path folder = stdfs::path(name).parent_path();
       !folder.empty() && ::rmdir((path_ / folder).c_str()) == 0;)
    folder = folder.parent_path();
}

void StagedFiles::reserve(const std::vector<std::string>& names) {
  const std::vector<std::string> listed = owned_names();
  const std::optional<std::vector<std::string>> changed = changed_files();
  // Until all were written once, a file of a listed name may be one that somebody put there meanwhile.
  std::vector<std::string> owned = listed;
  std::erase_if(owned, [&, own_time = mark()](const std::string& name) {
    return !changed && is_there(path_ / name) &&
           stamp_of(path_ / name).value_or(FileStamp{}).modified_ns != own_time;
  });
  std::vector<std::string> wanted = names;
  wanted.emplace_back(kDescriptionName);
  const std::set<std::string_view> ours(owned.begin(), owned.end());
  const auto refuse_if_there = [&](const std::string& name) {
    if (is_there(path_ / name))
      throw UsageError({.file = path_ / name}, "is in the way, and was not written by `stage`",
                       "move it, or name another folder");
  };
  for (const std::string& name : wanted) {
    if (!ours.contains(name)) refuse_if_there(name);
  }
  if (!changed) refuse_if_there(kStageDoneName);
  if (!lease_.emplace(own_ / kStageLeaseName, O_RDWR | O_CREAT).lock(std::chrono::seconds(1))) {
    throw IoError({.file = path_}, "must be staged anew, but a running job reads it",
                  "stop that job, or name another folder");
  }

  const bool resumes = is_claimed() && listed == wanted;
  // A trainer that reads the files itself takes no lease, and would go on with the new share's rows.
  if (const std::optional<int> reader = resumes ? std::nullopt : process_with_open(path_, ours)) {
    throw IoError({.file = path_}, fmt::format("must be staged anew, but process {} reads it", *reader),
                  "stop that job, or name another folder");
  }
  remove_owned(kStageDoneName);
  remove_owned(std::string(kDescriptionName));
  fs_.sync_folder(path_);
  for (const std::string& name : resumes ? changed.value_or(owned) : owned) {
    // An unfinished share keeps its whole files. Beside a missing one, 0.1.0 may have left a part of it.
    if (!resumes || changed || !is_there(path_ / name)) remove_owned(name);
  }
  remove_tree(own_ / kRecordsName);
  if (resumes) return;
  // The files that were removed must not come back after a power cut, and pass for the new share's.
  std::set<stdfs::path> folders{path_};
  for (const std::string& name : owned) folders.insert((path_ / name).parent_path());
  for (const stdfs::path& folder : folders) {
    if (stamp_of(folder)) fs_.sync_folder(folder);
  }
  AtomicFile list(fs_, own_ / kStageNamesName);
  for (const std::string& name : wanted) list.append(bytes_of({name.c_str(), name.size() + 1}));
  list.commit();
  write_claim();
}

void StagedFiles::finish(const std::vector<std::uint64_t>& checksums) const {
  AtomicFile records(fs_, own_ / kRecordsName);
  const std::vector<std::string> names = owned_names();
  for (std::size_t i = 0; i < names.size(); ++i) {
    const FileStamp stamp = settled_stamp_of(path_ / names[i]).value_or(FileStamp{});
    Json record{{"name", valid_utf8(names[i])}, {"bytes", stamp.size}, {"modified_ns", stamp.modified_ns}};
    if (i < checksums.size()) record["xxh3"] = to_hex(checksums[i]);
    records.append(bytes_of(to_text(record) + "\n"));
  }
  records.commit();
  write_atomically(fs_, path_ / kStageDoneName, {});
}

}  // namespace shardwave
