#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/io/file.h"

namespace shardwave {

/// The items of some work, numbered from 0.
struct WorkItems {
  /// Differs between lists whose items differ or have other numbers.
  std::uint64_t version = 0;
  std::uint64_t count = 0;
  /// Items with the same key have the same result, in any list. Thread-safe.
  std::function<std::uint64_t(std::uint64_t number)> key_of;
};

/// A file of results that many processes add to and read at once. It has a slot for each item and then the
/// values, so it takes no memory and no time to open. Each value is verified when it is read: a kill, a power
/// cut or a lock that does not hold can lose one, but not make it wrong. Thread-safe.
class SharedJournal {
 public:
  struct Slot {
    std::uint64_t key = 0;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    /// Of the value, seeded with the key.
    std::uint64_t checksum = 0;
  };

  /// The file at `path`, if it is a journal of these items.
  static std::optional<File> find_file(const std::filesystem::path& path, const WorkItems& items);
  /// Makes the empty `file` such a journal, with those results in the `earlier` ones that still hold and that
  /// are `worth_keeping`.
  static void fill_file(const File& file, const WorkItems& items,
                        std::span<const std::filesystem::path> earlier,
                        const std::function<bool(std::string_view value)>& worth_keeping);

  explicit SharedJournal(File file) : file_(std::move(file)) {}

  const File& file() const { return file_; }
  /// That of an item without a result has another key than the item.
  std::vector<Slot> slots(std::uint64_t first, std::uint64_t count) const;
  std::optional<std::string> value_in(const Slot& slot) const;
  void add(std::uint64_t number, std::uint64_t key, std::string_view value);

 private:
  std::uint64_t reserve(std::uint64_t size);

  File file_;
  std::mutex mutex_;
  /// The part of the file in which only this object writes.
  std::uint64_t next_ = 0;
  std::uint64_t end_ = 0;
  std::uint64_t reserved_bytes_ = 0;
};

}  // namespace shardwave
