#include "shardwave/dataio/remote/hub_commits.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <chrono>
#include <optional>
#include <set>
#include <system_error>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/dataio/remote/documents.h"
#include "shardwave/dataio/remote/hub_page.h"

namespace shardwave {
namespace {

// A note of files has the path, the size and the hash of the tag of each, all ended by a zero byte, and then
// the checksum of that in hexadecimal.
constexpr std::size_t kChecksumDigits = 16;

/// Without the checksum. Empty if it is missing or damaged.
std::optional<std::string> read_files_note(const std::filesystem::path& path) {
  try {
    const File file = File::open_regular(path);
    std::string text(file.stamp().size, '\0');
    file.read(0, std::as_writable_bytes(std::span(text)));
    const std::string files = text.substr(0, text.size() - kChecksumDigits);
    return text == files + to_hex(checksum(files)) ? std::optional(files) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

ListedTree tree_of_note(std::string_view note) {
  const auto take = [&] {
    const std::string_view field = note.substr(0, note.find('\0'));
    note.remove_prefix(std::min(field.size() + 1, note.size()));
    return std::string(field);
  };
  ListedTree tree{{"", {}}};
  while (!note.empty())
    add_to_tree(tree, {take(), {.size = parse_whole<std::uint64_t>(take()).value_or(0), .tag = take()}});
  return tree;
}

/// Empty if the folder cannot be written, or the holder of the lock takes longer than a large tree should.
std::optional<File> lock_files_note(const std::filesystem::path& note) {
  try {
    make_folders(note.parent_path());
    File lock(note.native() + ".lock", O_RDWR | O_CREAT);
    if (lock.lock(std::chrono::minutes(30))) return lock;
  } catch (const IoError&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

HubCommits::HubCommits(const Url& url, const std::filesystem::path& notes) : parts_(url), url_(url) {
  url_.path.resize(url_.path.size() - parts_.path.size());
  const std::string endpoint = read_store_settings(url).endpoint.value_or(Url{}).text();
  if (!notes.empty()) notes_ = notes / to_hex(checksum(parts_.repository, checksum(endpoint)));
}

std::string HubCommits::newest() const {
  if (std::error_code unknown;
      is_commit(parts_.revision) && !notes_.empty() && exists(notes_ / parts_.revision, unknown))
    return parts_.revision;
  const ApiCall call{
      fmt::format("/api/datasets/{}/revision/{}", parts_.repository, percent_encoded(parts_.revision, "")),
      "expand=sha"};
  return parse_hub_commit(fetch_document(url_, call).value_or(Document{}).body, url_.text());
}

// A pin is a symbolic link to the note of its commit, since making one is atomic and fails if it exists.
std::filesystem::path HubCommits::pin_path() const {
  return notes_ / fmt::format("{}.pin", to_hex(checksum(parts_.revision)));
}

std::string HubCommits::pinned() const {
  std::error_code unknown;
  const std::string commit = notes_.empty() ? "" : read_symlink(pin_path(), unknown).native();
  return is_commit(commit) ? commit : "";
}

void HubCommits::pin(const std::string& commit) const {
  if (notes_.empty() || is_commit(parts_.revision)) return;
  std::error_code ignored;
  create_directories(notes_, ignored);
  create_symlink(commit, pin_path(), ignored);
}

void HubCommits::unpin() const {
  std::error_code failure;
  if (!pinned().empty()) remove(pin_path(), failure);
  if (failure) throw_system_error(pin_path(), "remove", failure.value());
}

ListedTree HubCommits::files_at(const std::string& commit) const {
  if (notes_.empty()) return tree_of_note(fetch_files(commit));
  const std::filesystem::path path = notes_ / commit;
  if (const std::optional<std::string> noted = read_files_note(path)) return tree_of_note(*noted);
  const std::optional<File> lock = lock_files_note(path);
  if (const std::optional<std::string> noted = read_files_note(path)) return tree_of_note(*noted);
  const std::string files = fetch_files(commit);
  try {
    if (lock) write_atomically(real_file_system(), path, bytes_of(files + to_hex(checksum(files))));
  } catch (const IoError&) {  // NOLINT(bugprone-empty-catch): the next start asks again.
  }
  return tree_of_note(files);
}

std::string HubCommits::fetch_files(const std::string& commit) const {
  std::string files;
  std::set<std::string> asked;
  ApiCall call{fmt::format("/api/datasets/{}/tree/{}", parts_.repository, commit),
               "recursive=true&expand=false"};
  while (!call.query.empty()) {
    if (!asked.insert(call.query).second)
      throw IoError({.file = url_.text()}, "has a listing that runs in a circle", "check HF_ENDPOINT");
    const Document page = fetch_document(url_, call).value_or(Document{});
    for (const auto& [path, entry] : parse_hub_page(page.body, url_.text()))
      files += fmt::format("{1}{0}{2}{0}{3}{0}", '\0', path, entry.size, to_hex(checksum(entry.tag)));
    call.query = next_page_query(page.link);
  }
  return files;
}

}  // namespace shardwave
