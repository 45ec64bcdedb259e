#include "shardwave/dataio/index/change_notes.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <span>
#include <string>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/io/file.h"
#include "shardwave/dataio/io/folders.h"

namespace shardwave {
namespace {

/// Empty files, each named by a key and a position in hexadecimal.
constexpr const char* kChangesFolder = "changes-1";
/// Files named by a key, each with a uint64.
constexpr const char* kSweepsFolder = "sweeps-1";
constexpr std::size_t kHexDigits = 16;

std::string name_of_change(const WatchedFiles& files, std::uint64_t position) {
  return fmt::format("{:016x}{:016x}", files.key, position);
}

void remove_oldest_notes(const std::filesystem::path& folder) {
  constexpr std::size_t kMostNotes = 1024;
  const std::vector<std::string> names = names_in(folder);
  if (names.size() < kMostNotes) return;
  std::vector<std::pair<std::int64_t, std::string>> by_age;
  by_age.reserve(names.size());
  for (const std::string& name : names)
    by_age.emplace_back(local_stamp_of(folder / name).value_or(FileStamp{}).modified_ns, folder / name);
  std::ranges::sort(by_age);
  for (const auto& old : std::span(by_age).first(kMostNotes / 2)) ::unlink(old.second.c_str());
}

bool write_note(const char* kind, const std::string& name, Bytes content) {
  if (index_folder().empty()) return false;
  const std::filesystem::path folder = index_folder() / kind;
  try {
    if (!local_stamp_of(folder / name)) {
      make_folders(folder);
      remove_oldest_notes(folder);
    }
    File(folder / name, O_WRONLY | O_CREAT | O_NONBLOCK).write(0, content);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

ChangeNotes::ChangeNotes() {
  if (index_folder().empty()) return;
  try {
    for (const std::string& name : names_in(index_folder() / kChangesFolder)) {
      if (name.size() != 2 * kHexDigits) continue;
      std::uint64_t key = 0;
      std::uint64_t position = 0;
      std::from_chars(name.data(), &name[kHexDigits], key, 16);
      std::from_chars(&name[kHexDigits], name.data() + name.size(), position, 16);
      positions_.emplace(key, position);
    }
  } catch (const Error&) {
    return;
  }
}

std::vector<std::uint64_t> ChangeNotes::among(const WatchedFiles& files) const {
  std::vector<std::uint64_t> positions;
  for (auto [note, end] = positions_.equal_range(files.key); note != end; ++note) {
    if (note->second < files.count) positions.push_back(note->second);
  }
  return positions;
}

bool note_change(const WatchedFiles& files, std::uint64_t position) {
  return write_note(kChangesFolder, name_of_change(files, position), {});
}

void forget_change(const WatchedFiles& files, std::uint64_t position) {
  ::unlink((index_folder() / kChangesFolder / name_of_change(files, position)).c_str());
}

std::uint64_t swept_rounds(std::uint64_t key) {
  if (index_folder().empty()) return 0;
  try {
    std::uint64_t rounds = 0;
    File::open_regular(index_folder() / kSweepsFolder / to_hex(key))
        .read(0, std::as_writable_bytes(std::span(&rounds, 1)));
    return rounds;
  } catch (const Error&) {
    return 0;
  }
}

void note_swept_rounds(std::uint64_t key, std::uint64_t rounds) {
  write_note(kSweepsFolder, to_hex(key), record_bytes(rounds));
}

}  // namespace shardwave
