#include "shardwave/dataio/formats/hdf5/hdf5_types.h"

#include <array>
#include <bit>

namespace shardwave {
namespace {

bool fills_its_bytes(hid_t type) {
  const H5T_order_t order = H5(H5Tget_order)(type);
  return (order == H5T_ORDER_LE || order == H5T_ORDER_BE) && H5(H5Tget_offset)(type) == 0 &&
         H5(H5Tget_precision)(type) == 8 * H5(H5Tget_size)(type);
}

NumberType as_stored(DType dtype, hid_t type) {
  return {.dtype = dtype, .big_endian = H5(H5Tget_order)(type) == H5T_ORDER_BE};
}

std::optional<NumberType> integer_type(hid_t type) {
  const std::size_t size = H5(H5Tget_size)(type);
  if (size == 0 || size > 8) return std::nullopt;
  const std::array<std::pair<DType, hid_t>, 8> types{{{DType::kInt8, H5(H5T_STD_I8LE_g)},
                                                      {DType::kUInt8, H5(H5T_STD_U8LE_g)},
                                                      {DType::kInt16, H5(H5T_STD_I16LE_g)},
                                                      {DType::kUInt16, H5(H5T_STD_U16LE_g)},
                                                      {DType::kInt32, H5(H5T_STD_I32LE_g)},
                                                      {DType::kUInt32, H5(H5T_STD_U32LE_g)},
                                                      {DType::kInt64, H5(H5T_STD_I64LE_g)},
                                                      {DType::kUInt64, H5(H5T_STD_U64LE_g)}}};
  const auto [dtype, wide_enough] =
      types.at((2 * std::bit_width(size - 1)) + (H5(H5Tget_sign)(type) == H5T_SGN_NONE ? 1 : 0));
  if (size == size_of(dtype) && fills_its_bytes(type)) return as_stored(dtype, type);
  return NumberType{.dtype = dtype, .converted = wide_enough};
}

NumberType float_type(hid_t type) {
  std::size_t sign_at = 0;
  std::size_t exponent_at = 0;
  std::size_t exponent_bits = 0;
  std::size_t mantissa_at = 0;
  std::size_t mantissa_bits = 0;
  H5(H5Tget_fields)(type, &sign_at, &exponent_at, &exponent_bits, &mantissa_at, &mantissa_bits);
  const std::size_t size = H5(H5Tget_size)(type);
  const bool like_ieee = fills_its_bytes(type) && H5(H5Tget_norm)(type) == H5T_NORM_IMPLIED &&
                         mantissa_at == 0 && exponent_at == mantissa_bits &&
                         sign_at == exponent_at + exponent_bits && sign_at + 1 == 8 * size;
  constexpr std::array<std::pair<DType, std::size_t>, 4> kExponentBits{
      {{DType::kFloat16, 5}, {DType::kBFloat16, 8}, {DType::kFloat32, 8}, {DType::kFloat64, 11}}};
  for (const auto& [dtype, bits] : kExponentBits) {
    if (like_ieee && size == size_of(dtype) && exponent_bits == bits &&
        H5(H5Tget_ebias)(type) == (std::size_t{1} << (bits - 1)) - 1) {
      return as_stored(dtype, type);
    }
  }
  return {.dtype = DType::kFloat64, .converted = H5(H5T_IEEE_F64LE_g)};
}

std::optional<NumberType> enum_type(hid_t type) {
  std::optional<NumberType> base = number_type(*Hdf5Id(H5(H5Tget_super)(type)));
  // This is how h5py stores numpy's bool.
  if (base && base->dtype == DType::kInt8 && H5(H5Tget_nmembers)(type) == 2 &&
      H5(H5Tget_member_index)(type, "TRUE") >= 0) {
    base->dtype = DType::kBool;
  }
  return base;
}

/// Two floats called r and i, as h5py stores numpy's complex types, or real and imag, as MATLAB does.
std::optional<NumberType> complex_type(hid_t type) {
  const auto has_parts = [&](const char* real, const char* imaginary) {
    return H5(H5Tget_member_index)(type, real) == 0 && H5(H5Tget_member_index)(type, imaginary) == 1;
  };
  if (H5(H5Tget_nmembers)(type) != 2 || !(has_parts("r", "i") || has_parts("real", "imag")))
    return std::nullopt;
  const Hdf5Id part(H5(H5Tget_member_type)(type, 0));
  if (H5(H5Tget_class)(*part) != H5T_FLOAT) return std::nullopt;
  const NumberType number = float_type(*part);
  const std::size_t size = size_of(number.dtype);
  if (number.converted || size < sizeof(float) || H5(H5Tget_size)(type) != 2 * size ||
      H5(H5Tget_member_offset)(type, 1) != size ||
      H5(H5Tequal)(*part, *Hdf5Id(H5(H5Tget_member_type)(type, 1))) <= 0) {
    return std::nullopt;
  }
  return as_stored(size == sizeof(float) ? DType::kComplex64 : DType::kComplex128, *part);
}

}  // namespace

std::optional<NumberType> number_type(hid_t type) {
  switch (H5(H5Tget_class)(type)) {
    case H5T_INTEGER:
      return integer_type(type);
    case H5T_FLOAT:
      return float_type(type);
    case H5T_ENUM:
      return enum_type(type);
    case H5T_COMPOUND:
      return complex_type(type);
    default:
      return std::nullopt;
  }
}

std::string type_name(hid_t type) {
  if (const std::optional<NumberType> number = number_type(type)) return std::string(name_of(number->dtype));
  switch (H5(H5Tget_class)(type)) {
    case H5T_STRING:
      return "text";
    case H5T_COMPOUND:
      return "compound values";
    case H5T_VLEN:
      return "sequences of varying length";
    case H5T_ARRAY:
      return "nested arrays";
    case H5T_INTEGER:
      return "integers beyond 64 bits";
    default:
      return "opaque values";
  }
}

}  // namespace shardwave
