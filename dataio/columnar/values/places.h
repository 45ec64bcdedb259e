#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "shardwave/dataio/columnar/values/codecs.h"
#include "shardwave/dataio/columnar/values/snappy_entries.h"
#include "shardwave/dataio/core/lazy.h"
#include "shardwave/dataio/core/recent.h"

// A value's place is a short string, kept in the index, that tells how to get its bytes from its file.
namespace shardwave::columnar {

/// What is compressed as one: a page of Parquet, or a buffer of Arrow.
struct StoredPage {
  Range stored;
  std::uint64_t size = 0;
  Codec codec = Codec::kNone;
};

/// The place of bytes that lie in the file as they are.
std::string place_in_file(Range range);
/// The place of `head`, followed by the bytes at `place`.
std::string place_after(std::string_view head, std::string_view place);

/// A page in memory. One thread at a time.
class OpenPage {
 public:
  /// Throws DataError if it does not decompress.
  OpenPage(const StoredPage& page, Block stored);

  const Block& decoded() const { return decoded_; }
  /// `value` is a part of decoded().
  std::string place_of(std::string_view value);

 private:
  StoredPage page_;
  Block stored_;
  Block decoded_;
  std::optional<SnappyEntries> entries_;
};

/// The latest pages that had to be read whole. Threads that want the same one read it once. Thread-safe.
class PageMemory {
 public:
  Block page(const ByteSource& file, const StoredPage& page) const;

 private:
  struct Entry {
    std::mutex mutex;
    Block block;
  };
  struct BySize {
    Recent<Entry> small{128};
    Recent<Entry> large{16};
    Recent<Entry> huge{2};
  };

  PerProcess<BySize> pages_;
};

/// The value at `place` in `file`. Reading a part of it takes little more than that part, unless its page
/// cannot be entered. The result must not outlive `memory`.
ByteSourcePtr open_place(std::string_view place, const ByteSourcePtr& file, const PageMemory& memory);

}  // namespace shardwave::columnar
