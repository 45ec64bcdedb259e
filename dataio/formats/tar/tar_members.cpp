#include "shardwave/dataio/formats/tar/tar_members.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/tar/tar_header.h"

namespace shardwave {
namespace {

using namespace std::string_view_literals;

constexpr const char* kCopyAgain = "copy or download it again";
/// Enough for the headers of a small member and of the large one after it.
constexpr std::uint64_t kReadAheadBytes = 4096;
/// Writers pad to a record, which is far smaller. An unfinished download into a preallocated file is not.
constexpr std::uint64_t kMaxPaddingBytes = 16U << 20U;

std::string_view without_root(std::string_view name) {
  while (name.starts_with('/') || name.starts_with("./")) name.remove_prefix(1);
  return name;
}

std::string normal_form(const std::filesystem::path& name) { return name.lexically_normal(); }

/// Walks from header to header.
class Walker {
 public:
  explicit Walker(const ByteSource& tar) : tar_(tar) {}

  std::vector<TarMember> list() && {
    std::uint64_t zero_bytes = 0;
    while (position_ < tar_.size()) {
      const std::string_view block = view(position_, kTarBlockBytes);
      if (block.find_first_not_of('\0') == std::string_view::npos) {
        position_ += block.size();
        zero_bytes += block.size();
        if (zero_bytes > kMaxPaddingBytes) refuse("has only zeros where its next member should be");
        continue;
      }
      if (block.size() < kTarBlockBytes) refuse("is cut short");
      const std::optional<TarHeader> header = parse_tar_header(block);
      if (!header) refuse(fmt::format("has a damaged header at byte {}", position_));
      zero_bytes = 0;
      position_ += kTarBlockBytes;
      take(*header);
    }
    // A tar that is cut between two members shows it in no other way.
    if (zero_bytes < kTarBlockBytes || extension_.pending) refuse("is cut short: it has no end marker");
    resolve_links();
    return std::move(members_);
  }

 private:
  struct Link {
    std::string target;
    bool hard = false;
  };

  [[noreturn]] void refuse(const std::string& finding) const {
    const std::string after =
        members_.empty() ? "" : fmt::format(" (after the member '{}')", excerpt(members_.back().name));
    throw DataError({.file = tar_.name()}, finding + after, kCopyAgain);
  }

  /// Fewer than `size` bytes at the end. Valid until the next call.
  std::string_view view(std::uint64_t offset, std::uint64_t size) {
    if (offset + size > window_start_ + window_.size()) {
      window_ = tar_.read_text(offset, std::max(size, kReadAheadBytes));
      window_start_ = offset;
    }
    return std::string_view(window_).substr(offset - window_start_, size);
  }

  /// Returns where the data starts.
  std::uint64_t skip_data(std::string_view name, std::uint64_t size) {
    if (size > tar_.size() - position_) {
      throw DataError({.file = tar_.name()},
                      fmt::format("is cut short: it holds {} of the {} bytes of '{}'",
                                  tar_.size() - position_, size, excerpt(name)),
                      kCopyAgain);
    }
    return std::exchange(position_, position_ + size + (-size % kTarBlockBytes));
  }

  void take_extension(const TarHeader& header) {
    if (header.size > kMaxFileHeaderBytes)
      refuse(fmt::format("has a header beyond the limit of {} MiB", kMaxFileHeaderBytes >> 20U));
    const std::string_view text = view(skip_data(header.name, header.size), header.size);
    if (header.type == 'L') {
      extension_.name = text.substr(0, text.find('\0'));
    } else if (header.type == 'K') {
      extension_.link = text.substr(0, text.find('\0'));
    } else if (!parse_pax_records(text, extension_)) {
      refuse("has a damaged pax header");
    }
    extension_.pending = true;
  }

  /// GNU's old sparse members continue their map in further blocks.
  void skip_sparse_map() {
    constexpr std::size_t kContinuesAt = 504;
    while (view(skip_data("a sparse map", kTarBlockBytes), kTarBlockBytes)[kContinuesAt] != 0) {
    }
  }

  void take(const TarHeader& header) {
    if ("LKxX"sv.find(header.type) != std::string_view::npos) {
      take_extension(header);
      return;
    }
    if (header.type == 'M') {
      throw DataError({.file = tar_.name()}, "continues a member of another volume",
                      "extract the volumes and make whole tars");
    }
    const TarExtension extension = std::exchange(extension_, {});
    TarMember member{.name = std::string(without_root(extension.name.value_or(header.name)))};
    if (header.type == '1' || header.type == '2') {
      links_[members_.size()] = {extension.link.value_or(header.link), header.type == '1'};
      member.fault = TarMember::Fault::kLinkToNothing;
      members_.push_back(std::move(member));
      return;
    }
    // Devices, folders and pipes have no data, whatever their size says.
    if (header.type >= '3' && header.type <= '6') return;
    if (header.sparse_map_continues) skip_sparse_map();
    member.size = extension.size.value_or(header.size);
    member.offset = skip_data(member.name, member.size);
    if (extension.sparse || header.type == 'S') member.fault = TarMember::Fault::kSparse;
    const bool is_file = "07S\0"sv.find(header.type) != std::string_view::npos;
    if (is_file && !member.name.ends_with('/')) members_.push_back(std::move(member));
  }

  using Positions = std::unordered_map<std::string, std::vector<std::size_t>>;

  /// Of members with one name, a hard link means the latest before it and a symbolic link the last.
  std::optional<std::size_t> target_of(std::size_t position, const Positions& positions) const {
    const Link& link = links_.at(position);
    const std::filesystem::path folder = std::filesystem::path(members_[position].name).parent_path();
    const auto found =
        positions.find(normal_form(link.hard ? without_root(link.target) : folder / link.target));
    if (found == positions.end()) return std::nullopt;
    const auto end = link.hard ? std::ranges::lower_bound(found->second, position) : found->second.end();
    return end == found->second.begin() ? std::nullopt : std::optional(*(end - 1));
  }

  void resolve_links() {
    constexpr int kMaxHops = 40;
    if (links_.empty()) return;
    Positions positions;
    for (std::size_t i = 0; i < members_.size(); ++i) positions[normal_form(members_[i].name)].push_back(i);
    std::unordered_map<std::size_t, std::optional<std::size_t>> next;
    for (const auto& [position, link] : links_) next[position] = target_of(position, positions);
    for (const auto& [position, link] : links_) {
      std::optional<std::size_t> at = position;
      for (int hop = 0; hop < kMaxHops && at && next.contains(*at); ++hop) at = next[*at];
      if (!at || next.contains(*at)) continue;
      const TarMember& target = members_[*at];
      members_[position] = {members_[position].name, target.offset, target.size, target.fault};
    }
  }

  const ByteSource& tar_;
  std::uint64_t position_ = 0;
  std::string window_;
  std::uint64_t window_start_ = 0;
  TarExtension extension_;
  std::vector<TarMember> members_;
  /// By position in members_.
  std::map<std::size_t, Link> links_;
};

/// Empty if the file that starts with `head` is not compressed.
std::string_view compression_of(std::string_view head) {
  if (head.starts_with("\x1F\x8B")) return "gzip";
  if (head.starts_with("BZh")) return "bzip2";
  if (head.starts_with("\3757zXZ")) return "xz";
  if (head.starts_with("\x28\xB5\x2F\xFD")) return "zstd";
  if (head.starts_with("\x04\x22\x4D\x18")) return "lz4";
  return {};
}

void refuse_other_content(std::string_view head, const std::string& file) {
  if (const std::string_view compression = compression_of(head); !compression.empty()) {
    const bool prepare_takes_it = compression == "gzip" || compression == "bzip2";
    throw DataError({.file = file},
                    fmt::format("is compressed with {}, so its members cannot be read in place", compression),
                    fmt::format("{}make a plain tar of it, as with `{} -dc FILE > plain.tar`",
                                prepare_takes_it ? "give it to `shardwave prepare`, or " : "", compression));
  }
  if (head.starts_with("version https://git-lfs"))
    throw DataError({.file = file}, "is a Git LFS pointer", "fetch the data with `git lfs pull`");
  if (head.size() < kTarBlockBytes)
    throw DataError({.file = file}, head.empty() ? "is empty" : "is too short for a tar", kCopyAgain);
  // A tar without members is all zeros.
  if (head.find_first_not_of('\0') != std::string_view::npos)
    throw DataError({.file = file}, "is not a tar, or its first header is damaged",
                    "check that it is the right file");
}

}  // namespace

bool is_tar(std::string_view head) {
  return head.size() >= kTarBlockBytes && parse_tar_header(head.substr(0, kTarBlockBytes)).has_value();
}

std::vector<TarMember> list_tar(const ByteSource& tar) {
  if (const std::string head = tar.read_text(0, kTarBlockBytes); !is_tar(head))
    refuse_other_content(head, tar.name());
  return Walker(tar).list();
}

void check_in_place(const TarMember& member, const std::string& tar) {
  if (member.fault == TarMember::Fault::kLinkToNothing) {
    throw DataError({.file = tar}, fmt::format("'{}' is a link to a file outside the tar", member.name),
                    "make the tar again with --dereference");
  }
  if (member.fault == TarMember::Fault::kSparse) {
    throw DataError({.file = tar}, fmt::format("'{}' is stored as a sparse file", member.name),
                    "make the tar again without --sparse");
  }
}

}  // namespace shardwave
