#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "shardwave/dataio/arrays/array_entry.h"
#include "shardwave/dataio/io/byte_source.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {

using Scalar = std::variant<bool, std::int64_t, double, std::string>;

/// What a file of arrays holds. In a .pt, a name is the keys and positions that lead to a value, joined by
/// dots: "model.layers.0.weight".
struct ArrayListing {
  /// In the order of the file.
  std::vector<ArrayEntry> arrays;
  /// The plain values that a .pt holds beside its tensors, such as "step".
  std::map<std::string, Scalar> scalars;
};

/// A .npy, .npz or .pt file, told by its content. Nothing in it is executed. Thread-safe.
///
///   const ArrayFile checkpoint(open_file("last.pt"));
///   const Array weight = checkpoint.read("model.embedding.weight");
class ArrayFile {
 public:
  /// Reads the headers only. Throws DataError with the cause.
  explicit ArrayFile(ByteSourcePtr source);

  const std::vector<ArrayEntry>& arrays() const { return listing_.arrays; }
  const std::map<std::string, Scalar>& scalars() const { return listing_.scalars; }

  /// `stored` is one of arrays().
  Array read(const ArrayEntry& stored) const { return read_array(*source_, stored); }
  /// See find_array.
  Array read(std::string_view name = {}) const;

 private:
  ByteSourcePtr source_;
  ArrayListing listing_;
};

/// Whether a file that starts with `head`, 32 bytes or more, is meant for ArrayFile.
bool is_array_file(std::string_view head);

/// The array called `name` or, with no name, the only one. Throws DataError, naming `file`, if there is no
/// such array or it has a fault.
const ArrayEntry& find_array(const std::vector<ArrayEntry>& arrays, std::string_view name,
                             const std::string& file);

}  // namespace shardwave
