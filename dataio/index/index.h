#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/io/file.h"

// An index file is a set of named sections at multiples of 8 bytes, a JSON directory, and an IndexFooter.
// It only ever saves time: one that is damaged or of another version is built again.
namespace shardwave {

struct IndexFooter {
  static constexpr std::uint64_t kMagic = 0x31'58'44'4E'49'57'53'89;  // "\x89SWINDX1"; the 1 is the version.
  std::uint64_t directory_bytes = 0;
  std::uint64_t directory_checksum = 0;
  std::uint64_t magic = kMagic;
};

[[noreturn]] void throw_damaged_index(const std::string& index_name);

/// Tells whether an index file is still the one that was mapped.
struct IndexSeal {
  std::string name;
  /// The end of the file, which is the first thing that a truncation takes.
  const volatile std::byte* last_byte = nullptr;

  void check() const {
    if (*last_byte != std::byte{IndexFooter::kMagic >> 56U}) throw_broken();
  }
  [[noreturn]] void throw_broken() const;
};

/// One section of an Index as an array. Valid while the Index lives. Throws IoError once the file has shrunk.
template <class Record>
class Records {
 public:
  Records(Bytes bytes, const IndexSeal& seal)
      : records_(reinterpret_cast<const Record*>(bytes.data()), bytes.size() / sizeof(Record)),
        seal_(&seal) {}

  std::uint64_t size() const { return records_.size(); }
  const Record& operator[](std::uint64_t position) const { return range(position, 1)[0]; }
  std::span<const Record> range(std::uint64_t first, std::uint64_t count) const {
    seal_->check();
    if (first > size() || count > size() - first) throw_damaged_index(seal_->name);
    return records_.subspan(first, count);
  }

 private:
  std::span<const Record> records_;
  const IndexSeal* seal_;
};

/// Where a string lies in a section of characters.
struct TextRef {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  std::string_view in(const Records<char>& section) const {
    return {section.range(offset, size).data(), size};
  }
};

/// A finished index, mapped into memory. Thread-safe.
class Index : public std::enable_shared_from_this<Index> {
 public:
  /// Throws DataError unless `file` is a whole index of this version.
  explicit Index(const File& file);
  /// `bytes` are aligned to 8 and outlive the Index.
  Index(Bytes bytes, std::string name);
  Index(const Index&) = delete;
  Index& operator=(const Index&) = delete;
  ~Index();

  /// What the builder returned.
  const Json& summary() const;

  /// Reads all of the index.
  bool matches_checksum() const;

  /// A section that was never written is empty.
  template <class Record>
  Records<Record> records(std::string_view section) const {
    const auto found = sections_.find(section);
    return {found == sections_.end() ? Bytes() : found->second, seal_};
  }

 private:
  void read_directory(Bytes bytes);

  IndexSeal seal_;
  Bytes body_;
  std::string body_checksum_;
  std::shared_ptr<void> mapping_;
  std::map<std::string, Bytes, std::less<>> sections_;
  std::unique_ptr<Json> summary_;
};

using IndexPtr = std::shared_ptr<const Index>;

}  // namespace shardwave
