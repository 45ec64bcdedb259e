#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "shardwave/dataio/formats/tar/bzip2_reader.h"
#include "shardwave/dataio/formats/tar/tar_header.h"
#include "shardwave/dataio/io/gzip_reader.h"

namespace shardwave {

struct StreamedMember {
  enum class Kind : std::uint8_t { kFile, kHardLink, kSymbolicLink };

  std::string name;
  Kind kind = Kind::kFile;
  std::uint64_t size = 0;
  std::string link;
};

/// A tar from start to end, in gzip, bzip2 or plain. Its calls throw DataError if it is damaged or cut short.
class TarStream {
 public:
  explicit TarStream(ByteSourcePtr file);

  /// Passes over what is left of the member before, and over folders and devices. Nothing at the end.
  std::optional<StreamedMember> next();
  /// From the current member. Returns the number of bytes, which is short only at its end.
  std::size_t read(std::span<std::byte> out);

  /// Whether a folder had a header of its own, as from `tar` and not from a writer of shards.
  bool has_passed_a_folder() const { return has_passed_a_folder_; }

  /// The plain tar itself, in place of next() and read().
  std::size_t read_plain(std::span<std::byte> out);
  std::uint64_t source_bytes_read() const;

 private:
  [[noreturn]] void refuse(const std::string& finding) const;
  void read_exactly(std::span<std::byte> out);
  std::optional<TarHeader> next_header();
  void take_extension(const TarHeader& header, TarExtension& extension);

  ByteSourcePtr file_;
  std::optional<GzipReader> gzip_;
  std::optional<Bzip2Reader> bzip2_;
  bool has_passed_a_folder_ = false;
  std::uint64_t offset_ = 0;
  std::uint64_t left_ = 0;
  std::uint64_t padding_ = 0;
  std::string skipped_;
};

}  // namespace shardwave
