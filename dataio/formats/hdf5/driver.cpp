#include "shardwave/dataio/formats/hdf5/driver.h"

#if __has_include(<H5FDdevelop.h>)
#include <H5FDdevelop.h>
#endif

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "shardwave/dataio/formats/hdf5/hdf5_index.h"
#include "shardwave/dataio/formats/hdf5/older_format.h"
#include "shardwave/dataio/io/byte_source.h"
#include "shardwave/dataio/io/cell_source.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

/// The library keeps open every file that a virtual array names. This borrows one of the store's few handles
/// for each read.
class BorrowingSource : public CellSource {
 public:
  using CellSource::CellSource;

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    local_store().open(cell())->read(offset, out);
  }
};

ByteSourcePtr open_without_handle(const std::string& path) {
  if (&store_of(path) != &local_store()) return open_file(path);
  const FileStamp stamp = File::open_regular(path).stamp();
  return std::make_shared<BorrowingSource>(
      Cell{.file = absolute_path(path), .size = stamp.size, .stamp = stamp});
}

struct OpenFile : H5FD_t {
  ByteSourcePtr bytes;
  OlderFormat older_format{*bytes};
  haddr_t end_of_addresses = 0;
};

/// While set, a read of array values is noted here and not made.
std::optional<ChunkPlace>* noted_read = nullptr;

/// Without their folders, because the library tries several places for each.
std::set<std::string>& unopened_names() {
  static auto& names = *new std::set<std::string>;  // Threads may run on at exit.
  return names;
}

H5FD_t* open_bytes(const char* name, unsigned /*flags*/, hid_t /*access*/, haddr_t /*largest*/) noexcept {
  try {
    const std::string path = name;
    const auto unopened = unopened_names().insert(path.substr(path.rfind('/') + 1)).first;
    note_linked_file(path);
    auto* file = new OpenFile{{}, open_without_handle(path)};
    unopened_names().erase(unopened);
    return file;
  } catch (...) {
    return nullptr;
  }
}

herr_t read_bytes(H5FD_t* file, H5FD_mem_t kind, hid_t /*transfer*/, haddr_t offset, std::size_t size,
                  void* buffer) noexcept {
  if (noted_read != nullptr && kind == H5FD_MEM_DRAW) {
    *noted_read = ChunkPlace{.offset = offset, .size = size};
    return 0;
  }
  try {
    // The library reads headers of unknown length generously, and expects zeros after the end.
    const ByteSource& bytes = *static_cast<OpenFile*>(file)->bytes;
    const std::span out(static_cast<std::byte*>(buffer), size);
    const std::uint64_t start = std::min<std::uint64_t>(offset, bytes.size());
    const std::size_t present = std::min<std::uint64_t>(size, bytes.size() - start);
    bytes.read(start, out.first(present));
    std::ranges::fill(out.subspan(present), std::byte{});
    if (H5_VERS_MAJOR < 2 && kind != H5FD_MEM_DRAW)
      static_cast<OpenFile*>(file)->older_format.translate(file->base_addr, offset, out);
    return 0;
  } catch (...) {
    defer_hdf5_fault(std::current_exception());
    return -1;
  }
}

hid_t register_driver() {
  H5FD_class_t driver{};
#ifdef H5FD_CLASS_VERSION
  driver.version = H5FD_CLASS_VERSION;
  driver.value = 487;  // From the range that is left to private drivers.
#endif
  driver.name = "shardwave";
  driver.maxaddr = std::numeric_limits<std::int64_t>::max();
  driver.fc_degree = H5F_CLOSE_WEAK;
  driver.open = open_bytes;
  driver.read = read_bytes;
  driver.write = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t, std::size_t, const void*) { return -1; };
  driver.close = [](H5FD_t* file) {
    delete static_cast<OpenFile*>(file);
    return 0;
  };
  driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) -> haddr_t {
    return static_cast<const OpenFile*>(file)->bytes->size();
  };
  driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) {
    return static_cast<const OpenFile*>(file)->end_of_addresses;
  };
  driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t end) {
    static_cast<OpenFile*>(file)->end_of_addresses = end;
    return 0;
  };
  // Only for a driver with locks does the library refuse a file that its writer has not closed.
  driver.lock = [](H5FD_t*, hbool_t) { return 0; };
  driver.unlock = [](H5FD_t*) { return 0; };
  return H5(H5FDregister)(&driver);
}

/// A group's names are one entry in the library's cache. Those of a million traces exceed its usual limit,
/// and would be read again for each lookup, so it may grow as far as the library allows.
void keep_groups_cached(hid_t access) {
  H5AC_cache_config_t cache{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
  H5(H5Pget_mdc_config)(access, &cache);
  cache.max_size = 128U << 20U;
  H5(H5Pset_mdc_config)(access, &cache);
}

}  // namespace

hid_t byte_source_access() {
  static const hid_t access = [] {
    const hid_t list = H5(H5Pcreate)(H5(H5P_CLS_FILE_ACCESS_ID_g));
    if (H5(H5Pset_driver)(list, register_driver(), nullptr) < 0) throw_hdf5_error("", "take a file driver");
    keep_groups_cached(list);
    return list;
  }();
  return access;
}

std::string take_unopened_file() {
  const std::set<std::string> names = std::exchange(unopened_names(), {});
  return names.empty() ? "" : *names.begin();
}

std::optional<ChunkPlace> locate_chunk(hid_t dataset, const hsize_t* corner) {
#if H5_VERS_MAJOR >= 2
  const auto read_chunk = &H5(H5Dread_chunk1);
#else
  const auto read_chunk = &H5(H5Dread_chunk);
#endif
  std::optional<ChunkPlace> place;
  std::uint32_t skipped_filters = 0;
  std::byte never_written{};
  noted_read = &place;
  const herr_t status = read_chunk(dataset, H5P_DEFAULT, corner, &skipped_filters, &never_written);
  noted_read = nullptr;
  if (status < 0 || !place) return std::nullopt;
  place->skipped_filters = skipped_filters;
  return place;
}

}  // namespace shardwave
