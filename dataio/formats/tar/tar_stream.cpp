#include "shardwave/dataio/formats/tar/tar_stream.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {

TarStream::TarStream(ByteSourcePtr file) : file_(std::move(file)) {
  if (is_gzip(*file_)) gzip_.emplace(file_);
  if (is_bzip2(*file_)) bzip2_.emplace(file_);
}

std::uint64_t TarStream::source_bytes_read() const {
  if (gzip_) return gzip_->source_bytes_read();
  return bzip2_ ? bzip2_->source_bytes_read() : offset_;
}

void TarStream::refuse(const std::string& finding) const {
  throw DataError({.file = file_->name()}, finding, "copy or download it again");
}

std::size_t TarStream::read_plain(std::span<std::byte> out) {
  if (gzip_) return gzip_->read(out);
  if (bzip2_) return bzip2_->read(out);
  out = out.first(std::min<std::uint64_t>(out.size(), file_->size() - offset_));
  file_->read(std::exchange(offset_, offset_ + out.size()), out);
  return out.size();
}

void TarStream::read_exactly(std::span<std::byte> out) {
  if (read_plain(out) < out.size()) refuse("is cut short");
}

std::size_t TarStream::read(std::span<std::byte> out) {
  out = out.first(std::min<std::uint64_t>(out.size(), left_));
  read_exactly(out);
  left_ -= out.size();
  return out.size();
}

std::optional<TarHeader> TarStream::next_header() {
  for (left_ += std::exchange(padding_, 0); left_ > 0;) {
    skipped_.resize(std::min<std::uint64_t>(left_, 1U << 20U));
    read(std::as_writable_bytes(std::span(skipped_)));
  }
  std::string block(kTarBlockBytes, '\0');
  // Zeros end a tar, but another may have been joined to it.
  for (bool has_ended = false;; has_ended = true) {
    const std::size_t size = read_plain(std::as_writable_bytes(std::span(block)));
    const bool is_zeros = block.find_first_not_of('\0') == std::string::npos;
    if (size < block.size() && has_ended && is_zeros) return std::nullopt;
    if (size < block.size()) refuse("is cut short: it has no end marker");
    if (!is_zeros) break;
  }
  std::optional<TarHeader> header = parse_tar_header(block);
  if (!header) refuse("is not a tar, or has a damaged header");
  return header;
}

void TarStream::take_extension(const TarHeader& header, TarExtension& extension) {
  if (header.size > kMaxFileHeaderBytes)
    refuse(fmt::format("has a header beyond the limit of {} MiB", kMaxFileHeaderBytes >> 20U));
  std::string text(header.size, '\0');
  read_exactly(std::as_writable_bytes(std::span(text)));
  padding_ = -header.size % kTarBlockBytes;
  if (header.type == 'L' || header.type == 'K') {
    (header.type == 'L' ? extension.name : extension.link) = text.substr(0, text.find('\0'));
  } else if (!parse_pax_records(text, extension)) {
    refuse("has a damaged pax header");
  }
}

std::optional<StreamedMember> TarStream::next() {
  using namespace std::string_view_literals;
  TarExtension pending;
  for (std::optional<TarHeader> header = next_header(); header; header = next_header()) {
    if ("LKxX"sv.find(header->type) != std::string_view::npos) {
      take_extension(*header, pending);
      continue;
    }
    const TarExtension extension = std::exchange(pending, {});
    StreamedMember member{.name = extension.name.value_or(header->name),
                          .link = extension.link.value_or(header->link)};
    if (extension.sparse || header->type == 'S' || header->type == 'M') {
      throw DataError(
          {.file = file_->name()},
          fmt::format("'{}' is stored as a sparse file, or in several volumes", excerpt(member.name)),
          "unpack it with tar, and name what it held");
    }
    if (header->type == '1' || header->type == '2') {
      member.kind =
          header->type == '1' ? StreamedMember::Kind::kHardLink : StreamedMember::Kind::kSymbolicLink;
      return member;
    }
    has_passed_a_folder_ |= header->type == '5';
    // Devices, folders and pipes have no data, whatever their size says.
    if (header->type >= '3' && header->type <= '6') continue;
    left_ = member.size = extension.size.value_or(header->size);
    padding_ = -left_ % kTarBlockBytes;
    if ("07\0"sv.find(header->type) != std::string_view::npos && !member.name.ends_with('/')) return member;
  }
  return std::nullopt;
}

}  // namespace shardwave
