#include "shardwave/dataio/io/path_memo.h"

#include <sys/stat.h>

#include <cerrno>
#include <cstddef>
#include <system_error>
#include <utility>

#include "shardwave/dataio/io/file_status.h"

namespace shardwave {
namespace {

thread_local PathMemo::Use* innermost_use = nullptr;

/// Absolute, and without the dots that lead nowhere.
std::string memo_key(const std::string& path) {
  std::error_code unknown;
  std::string key = path.starts_with('/') ? path : std::filesystem::absolute(path, unknown).native();
  for (std::size_t dot = 0; (dot = key.find("/./", dot)) != std::string::npos;) key.erase(dot, 2);
  return key;
}

}  // namespace

PathMemo::Use::Use(PathMemo* memo) : memo_(memo), outer_(std::exchange(innermost_use, this)) {
  // Whoever needs fresh answers may be about to wait, or to find that the files have changed.
  for (Use* use = outer_; memo == nullptr && use != nullptr; use = use->outer_) {
    use->stamps_.clear();
    use->files_.clear();
  }
}

PathMemo::Use::~Use() { innermost_use = outer_; }

PathMemo::Use* PathMemo::Use::current() {
  return innermost_use != nullptr && innermost_use->memo_ != nullptr ? innermost_use : nullptr;
}

PathMemo::Use::Entry PathMemo::Use::look_up(const std::string& path) {
  // One call tells the kind, the stamp, and that it is no link.
  struct stat status{};
  bool is_found = ::lstat(path.c_str(), &status) == 0;
  const bool is_link = is_found && S_ISLNK(status.st_mode);
  if (is_link) is_found = ::stat(path.c_str(), &status) == 0;
  if (!is_found) {
    if (errno == ENOENT || errno == ENOTDIR) stamps_[path] = std::nullopt;
    return {};
  }
  stamps_[path] = stamp_from(status);
  Entry found{S_ISREG(status.st_mode) ? EntryKind::kFile : EntryKind::kOther, is_link};
  if (S_ISDIR(status.st_mode)) found.kind = EntryKind::kFolder;
  const std::scoped_lock lock(memo_->mutex_);
  return memo_->entries_[path] = found;
}

PathMemo::Use::Entry PathMemo::Use::entry(const std::string& path) {
  if (const auto known = stamps_.find(path); known != stamps_.end() && !known->second) return {};
  {
    const std::scoped_lock lock(memo_->mutex_);
    if (const auto known = memo_->entries_.find(path); known != memo_->entries_.end()) return known->second;
  }
  return look_up(path);
}

EntryKind PathMemo::Use::kind(const std::string& path) { return entry(memo_key(path)).kind; }

std::optional<FileStamp> PathMemo::Use::stamp(const std::string& path) {
  const std::string key = memo_key(path);
  if (!stamps_.contains(key)) look_up(key);
  const auto known = stamps_.find(key);
  // After a failure, this tells which it was.
  return known != stamps_.end() ? known->second : local_stamp_of(path);
}

std::filesystem::path PathMemo::Use::real(const std::filesystem::path& absolute) {
  std::filesystem::path real = absolute.root_path();
  for (const std::filesystem::path& part : absolute.relative_path()) {
    if (part.empty() || part == ".") continue;
    real = part == ".." ? real.parent_path() : real / part;
    const Entry found = entry(real);
    if (found.kind == EntryKind::kMissing) return std::filesystem::weakly_canonical(absolute);
    if (!found.is_link) continue;
    std::unique_lock lock(memo_->mutex_);
    if (!memo_->link_targets_.contains(real)) {
      lock.unlock();
      std::filesystem::path target = std::filesystem::weakly_canonical(real);
      lock.lock();
      memo_->link_targets_.emplace(real, std::move(target));
    }
    real = memo_->link_targets_.at(real);
  }
  return real;
}

ByteSourcePtr PathMemo::Use::file(const std::string& path, const std::function<ByteSourcePtr()>& open) {
  constexpr std::size_t kMostFiles = 4;
  const std::string key = memo_key(path);
  // Messages name a file as it was asked for.
  if (const auto known = files_.find(key); known != files_.end() && known->second->name() == path)
    return known->second;
  if (files_.size() >= kMostFiles) files_.clear();
  return files_[key] = open();
}

}  // namespace shardwave
