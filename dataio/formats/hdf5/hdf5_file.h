#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/formats/hdf5/hdf5_array.h"

namespace shardwave {

struct Hdf5Entry {
  std::string key;
  bool is_group = false;
  bool holds_numbers = false;
  /// Such as "float32" or "text".
  std::string type;
  Shape shape;
};

/// An HDF5 file, as libhdf5 sees it. Thread-safe, but all calls in the process take turns. They throw
/// DataError or IoError.
class Hdf5File {
 public:
  explicit Hdf5File(std::string path);
  Hdf5File(const Hdf5File&) = delete;
  Hdf5File& operator=(const Hdf5File&) = delete;
  ~Hdf5File();

  const std::string& path() const;

  /// Empty if there is neither a group nor an array at `key`.
  std::optional<Hdf5Entry> find(const std::string& key) const;
  /// Throws DataError if `key` cannot be found because of a link to a file that is missing.
  void require_link_targets(const std::string& key) const;
  /// `key` is that of an array.
  ArrayContents glance_at(const std::string& key) const;
  /// Whether the array is virtual, in external storage, or behind an external link.
  bool lies_in_other_files(const std::string& key) const;
  /// The keys of the first `limit` objects, at any depth.
  std::vector<std::string> keys(std::size_t limit) const;
  /// The names in a group, in byte order.
  std::vector<std::string> members(const std::string& group) const;

  /// The strings in a small array. None if there is no such thing.
  std::vector<std::string> texts(const std::string& key, std::size_t most = 1024) const;
  /// A JSON array of the numbers or strings in an array with one axis. Empty for anything else.
  Json values(const std::string& key) const;
  /// Where the strings of bytes in an array lie: sequences of varying length, opaque values, or the rows of a
  /// matrix. An array of bytes with one axis is one string.
  std::vector<FileRange> locate_byte_strings(const std::string& key) const;
  /// The single number that is stored at `key`, or in its attribute of that name.
  std::optional<double> number(const std::string& key, const char* attribute = nullptr) const;

  /// Refuses an array that is not of numbers, that needs a filter which is not installed, or whose values lie
  /// in files that are missing.
  Hdf5Array describe(const std::string& key) const;
  /// The chunks that were written, in order.
  void list_chunks(const Hdf5Array& array, const TakeChunk& take) const;

  /// Gives the values as describe() says that they are encoded.
  void read(const std::string& key, const Box& box, std::span<std::byte> out) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shardwave
