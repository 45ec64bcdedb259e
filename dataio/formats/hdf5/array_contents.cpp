#include "shardwave/dataio/formats/hdf5/array_contents.h"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "shardwave/dataio/audio/glance.h"
#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kMostGlancedBytes = 1U << 22U;

/// The first values along the last axis, as many as fit. Empty if they cannot be read.
std::string first_values(const Hdf5Object& array, hid_t type, std::uint64_t most_values) {
  const Shape shape = array.shape();
  const std::vector<hsize_t> start(shape.size());
  std::vector<hsize_t> count(shape.size(), 1);
  const hsize_t values = shape.empty() ? 1 : std::min<hsize_t>(shape.back(), most_values);
  const Hdf5Id stored = array.space();
  if (!shape.empty()) {
    count.back() = values;
    H5(H5Sselect_hyperslab)(*stored, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr);
  }
  const Hdf5Id wanted(H5(H5Screate_simple)(1, &values, nullptr));
  std::string bytes(values * H5(H5Tget_size)(type), '\0');
  return H5(H5Dread)(array.id(), type, *wanted, *stored, H5P_DEFAULT, bytes.data()) < 0 ? "" : bytes;
}

/// The bytes of the first of a number of sequences of varying length.
std::string first_sequence(const Hdf5Object& array, hid_t type) {
  const Hdf5Id value_type(H5(H5Tget_super)(type));
  if (H5(H5Tdetect_class)(*value_type, H5T_VLEN) != 0) return "";
  const std::string description = first_values(array, type, 1);
  hvl_t sequence{};
  if (description.size() != sizeof sequence) return "";
  std::ranges::copy(description, reinterpret_cast<char*>(&sequence));
  const std::unique_ptr<void, decltype(&H5free_memory)> owner(sequence.p, &H5(H5free_memory));
  return owner
             ? std::string(static_cast<const char*>(sequence.p), sequence.len * H5(H5Tget_size)(*value_type))
             : "";
}

bool is_audio_file(std::string bytes) {
  constexpr std::size_t kShortestFile = 44;
  try {
    return bytes.size() >= kShortestFile && looks_like_audio(in_memory("", std::move(bytes)));
  } catch (const DataError&) {
    return true;  // It starts as one does.
  }
}

}  // namespace

ArrayContents glance_at_array(const Hdf5Object& array) {
  const Hdf5Id type = array.type();
  const H5T_class_t kind = H5(H5Tget_class)(*type);
  const std::uint64_t value_bytes = H5(H5Tget_size)(*type);
  const auto values = static_cast<double>(count_values(array.shape()));
  if (values == 0 || value_bytes == 0 || H5(H5Tis_variable_str)(*type) > 0) return {};
  if (kind == H5T_VLEN) {
    const std::string first = first_sequence(array, *type);
    const bool is_bytes = H5(H5Tget_size)(*Hdf5Id(H5(H5Tget_super)(*type))) == 1;
    return {.bytes = values * static_cast<double>(first.size()),
            .is_encoded_audio = is_bytes && is_audio_file(first)};
  }
  const bool is_bytes = kind == H5T_OPAQUE || kind == H5T_STRING || (kind == H5T_INTEGER && value_bytes == 1);
  const bool is_audio = is_bytes && value_bytes <= kMostGlancedBytes &&
                        is_audio_file(first_values(array, *type, kMostGlancedBytes / value_bytes));
  return {.bytes = kind == H5T_STRING ? 0 : values * static_cast<double>(value_bytes),
          .is_encoded_audio = is_audio};
}

}  // namespace shardwave
