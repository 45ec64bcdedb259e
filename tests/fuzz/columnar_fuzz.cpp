#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/columnar/either_format.h"
#include "shardwave/dataio/columnar/file_scan.h"
#include "shardwave/dataio/core/error.h"

namespace {

using namespace shardwave;
using namespace shardwave::columnar;

/// A few bytes may stand for more, which is valid but slow.
constexpr std::uint64_t kMostValues = 1U << 16U;

/// What a scan saw is what its place gives later, whole and in part.
void check_blob(const ByteSourcePtr& file, const PageMemory& memory, const Blob& blob) {
  const ByteSourcePtr value = open_place(blob.place, file, memory);
  const std::uint64_t third = blob.bytes.size() / 3;
  if (value->size() != blob.bytes.size() ||
      value->read_text(third, third) != blob.bytes.substr(third, third) ||
      value->read_text(0, value->size()) != blob.bytes)
    __builtin_trap();
}

void check_list(const NumbersOfRow& row) {
  if (row.list.flaw != NumberList::Flaw::kNone) return;
  std::uint64_t stated = 1;
  std::uint64_t found = 0;
  for (const std::int64_t length : row.list.shape) stated *= static_cast<std::uint64_t>(length);
  for (const ListPiece& piece : row.list.pieces) found += piece.count;
  if (stated != found) __builtin_trap();
  if (found > kMostValues) return;
  std::string numbers(found * row.width, '\0');
  row.will_read({0, found});
  row.read(0, numbers);
}

void check_slab(const ByteSourcePtr& file, const ColumnRole& role, const Slab& slab) {
  const PageMemory memory;
  std::uint64_t rows = 0;
  if (role.type.bytes == 0) {
    scan_blobs(*file, slab.plan, [&](const std::optional<Blob>& blob) {
      ++rows;
      if (blob) check_blob(file, memory, *blob);
    });
  } else {
    scan_lists(*file, slab.plan, [&](const NumberList& list) {
      ++rows;
      check_list({list, file, memory, role.type.bytes});
    });
  }
  if (rows != slab.rows) __builtin_trap();
}

}  // namespace

/// Parquet if it starts with PAR1, and else Arrow.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const ByteSourcePtr bytes = in_memory("a", {data, data + size});
  try {
    const auto file = open_columnar_file(bytes);
    if (file->outline().rows > kMostValues) return 0;
    for (const Leaf& leaf : file->outline().leaves) {
      if (leaf.values > kMostValues) return 0;
    }
    const std::vector<ColumnRole> roles = choose_roles(*file, *bytes, {});
    const FileScan scan = scan_file(*file, *bytes, roles, {});
    if (FileScan::unpack(scan.packed()).packed() != scan.packed()) __builtin_trap();
    for (std::size_t i = 0; i < roles.size(); ++i) {
      for (const Slab& slab : scan.columns[i].slabs) check_slab(bytes, roles[i], slab);
    }
  } catch (const DataError&) {
    return 0;
  }
  return 0;
}
