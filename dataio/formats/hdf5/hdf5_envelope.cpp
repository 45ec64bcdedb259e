#include "shardwave/dataio/formats/hdf5/hdf5_envelope.h"

#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/formats/hdf5/library.h"
#include "shardwave/dataio/io/byte_source.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

Hdf5Id type_of(DType dtype) {
  const char kind = name_of(dtype).front();
  if (kind != 'f') {
    Hdf5Id type(H5(H5Tcopy)(kind == 'u' ? H5(H5T_STD_U8LE_g) : H5(H5T_STD_I8LE_g)));
    H5(H5Tset_precision)(*type, 8 * size_of(dtype));
    return type;
  }
  Hdf5Id type(H5(H5Tcopy)(dtype == DType::kFloat64 ? H5(H5T_IEEE_F64LE_g) : H5(H5T_IEEE_F32LE_g)));
  if (dtype == DType::kFloat16) {
    H5(H5Tset_fields)(*type, 15, 10, 5, 0, 10);
    H5(H5Tset_size)(*type, 2);
    H5(H5Tset_ebias)(*type, 15);
  }
  return type;
}

/// Returns where the values start and end.
std::pair<std::uint64_t, std::uint64_t> write_hollow_file(const std::string& key, DType dtype,
                                                          const Shape& shape, std::optional<double> rate_hz,
                                                          const std::string& path) {
  // The macros for these call into the library by name.
  constexpr unsigned kTruncate = 2;
  const Hdf5Lock lock;
  const auto check = [&](bool has_worked) {
    if (!has_worked)
      throw IoError({.file = path}, "HDF5 cannot write it", "free some space and run the same command again");
  };
  const Hdf5Id file(H5(H5Fcreate)(path.c_str(), kTruncate, H5P_DEFAULT, H5P_DEFAULT));
  const Hdf5Id links(H5(H5Pcreate)(H5(H5P_CLS_LINK_CREATE_ID_g)));
  H5(H5Pset_create_intermediate_group)(*links, 1);
  const Hdf5Id layout(H5(H5Pcreate)(H5(H5P_CLS_DATASET_CREATE_ID_g)));
  H5(H5Pset_alloc_time)(*layout, H5D_ALLOC_TIME_EARLY);
  H5(H5Pset_fill_time)(*layout, H5D_FILL_TIME_NEVER);
  H5(H5Pset_obj_track_times)(*layout, false);
  const std::vector<hsize_t> lengths(shape.begin(), shape.end());
  const Hdf5Id space(H5(H5Screate_simple)(static_cast<int>(lengths.size()), lengths.data(), nullptr));
  const Hdf5Id array(
      H5(H5Dcreate2)(*file, key.c_str(), *type_of(dtype), *space, *links, *layout, H5P_DEFAULT));
  check(static_cast<bool>(array));
  if (rate_hz) {
    const hid_t number = H5(H5T_IEEE_F64LE_g);
    const Hdf5Id attribute(H5(H5Acreate2)(*array, "sample_rate", number, *Hdf5Id(H5(H5Screate)(H5S_SCALAR)),
                                          H5P_DEFAULT, H5P_DEFAULT));
    check(H5(H5Awrite)(*attribute, number, &*rate_hz) >= 0);
  }
  check(H5(H5Fflush)(*file, H5F_SCOPE_LOCAL) >= 0);
  const std::uint64_t bytes = H5(H5Dget_storage_size)(*array);
  const std::uint64_t start = bytes == 0 ? 0 : H5(H5Dget_offset)(*array);
  return {start, start + bytes};
}

}  // namespace

bool hdf5_can_write(DType dtype) {
  return std::string_view("iuf").find(name_of(dtype).front()) != std::string_view::npos;
}

Hdf5Envelope hdf5_envelope(const std::string& key, DType dtype, const Shape& shape,
                           std::optional<double> rate_hz, const std::filesystem::path& scratch) {
  const auto [start, end] = write_hollow_file(key, dtype, shape, rate_hz, scratch);
  const ByteSourcePtr file = open_file(scratch);
  remove_tree(scratch);
  return {.head = file->read_text(0, start), .tail = file->read_text(end, file->size())};
}

}  // namespace shardwave
