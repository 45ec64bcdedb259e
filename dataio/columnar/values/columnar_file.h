#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/columnar/values/scalar.h"

// What Parquet and Arrow files have in common.
namespace shardwave::columnar {

/// The way from a row to a value: names of fields, and kItem for the items of a list.
using ValuePath = std::vector<std::string>;
inline constexpr std::string_view kItem = "[]";

/// Calls `visit` for each value at `path` in `value` that is not null.
void for_each_at(Json& value, std::span<const std::string> path, const std::function<void(Json&)>& visit);

/// A column of single values. A struct has one for each of its members.
struct Leaf {
  ValuePath path;
  Scalar type;
  /// Over the whole file, the bytes as they are once decompressed.
  std::uint64_t values = 0;
  std::uint64_t bytes = 0;
  /// Its values lie in a dictionary of Arrow, where rows do not find them.
  bool is_field_only = false;
  /// A value can be read without the rest of its page.
  bool can_be_entered = true;
};

/// Some rows of one leaf, which are scanned together.
struct Slab {
  enum class Format : std::uint8_t { kParquet, kArrow };

  std::uint64_t rows = 0;
  std::uint64_t stored_bytes = 0;
  /// The Format, and then all that it needs to scan them without the file's footer.
  std::string plan;
};

/// Slabs are about so large where the file allows a choice: worth a request, and quick to scan for one row.
inline constexpr std::uint64_t kSlabBytes = 4U << 20U;

/// A row's value in a leaf of bytes.
struct Blob {
  std::string_view bytes;
  /// For open_place().
  std::string place;
};
/// Gets nothing for a null.
using TakeBlob = std::function<void(std::optional<Blob>)>;

/// Some of the numbers of a row's list.
struct ListPiece {
  enum class Packing : std::uint8_t { kPlain, kDictionary, kDeltas, kSplitBytes };

  Packing packing = Packing::kPlain;
  /// Its place has `skipped` numbers before its `count`.
  std::uint64_t skipped = 0;
  std::uint64_t count = 0;
  /// Of an index into the dictionary.
  std::uint64_t bits = 0;
  std::string place;
  std::string dictionary_place;
};

/// A row's value in a leaf that is a list of numbers, or of such lists. A null is an empty list.
struct NumberList {
  enum class Flaw : std::uint8_t { kNone, kNulls, kRagged };

  Shape shape;
  Flaw flaw = Flaw::kNone;
  std::vector<ListPiece> pieces;
};
using TakeList = std::function<void(NumberList)>;

/// An open file. Its faults are DataErrors without a place. One thread at a time.
class ColumnarFile {
 public:
  struct Outline {
    std::uint64_t rows = 0;
    std::vector<Leaf> leaves;
    /// The lists of {"key", "value"} that are maps, inner ones first.
    std::vector<ValuePath> maps;
    /// The JSON that Hugging Face's `datasets` keeps in the schema. May be empty.
    std::string hub_metadata;
    /// Of the file's metadata.
    std::uint64_t checksum = 0;
    bool is_parquet = false;
  };

  virtual ~ColumnarFile() = default;

  virtual const Outline& outline() const = 0;
  /// Gives each row as an object with just those leaves for which `wanted` is set.
  virtual void read_rows(const std::vector<bool>& wanted, const std::function<void(Json&)>& take) = 0;
  /// For a leaf of bytes in no list, or of numbers whose lists end its path.
  virtual std::vector<Slab> slabs(std::size_t leaf) = 0;
};

}  // namespace shardwave::columnar
