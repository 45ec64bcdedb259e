#include "shardwave/trainer/run/safetensors.h"

#include <fmt/core.h>

#include <array>
#include <bit>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"

namespace shardwave {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr const char* kMetadata = "__metadata__";

const char* code_of(DType dtype) {
  // In the order of DType.
  constexpr std::array kCodes{"BOOL", "I8",  "U8",  "I16",  "U16", "I32", "U32",
                              "I64",  "U64", "F16", "BF16", "F32", "F64"};
  return kCodes.at(static_cast<std::size_t>(dtype));
}

std::string header_of(const NamedArrays& arrays) {
  Json header{{kMetadata, {{"format", "pt"}}}};
  std::uint64_t offset = 0;
  for (const auto& [name, array] : arrays) {
    const std::uint64_t end = offset + array.bytes().size();
    header[name] = {
        {"dtype", code_of(array.dtype())}, {"shape", array.shape()}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = to_text(header);
  text.append((8 - (text.size() % 8)) % 8, ' ');  // Readers that map the file need aligned values.
  return text;
}

}  // namespace

FileDigest write_safetensors(FileSystem& fs, const std::filesystem::path& path, const NamedArrays& arrays) {
  const File file = fs.create(path);
  RunningChecksum sum;
  std::uint64_t size = 0;
  const auto append = [&](Bytes bytes) {
    fs.write(file, size, bytes);
    sum.add(bytes);
    size += bytes.size();
  };
  const std::string header = header_of(arrays);
  append(record_bytes(std::uint64_t{header.size()}));
  append(bytes_of(header));
  for (const auto& [name, array] : arrays) append(array.bytes());
  fs.sync(file);
  return {.bytes = size, .checksum = sum.value()};
}

void read_safetensors(const std::filesystem::path& path, const NamedArrays& arrays) {
  const auto mismatch = [&](std::string finding) {
    return DataError({.file = path}, std::move(finding),
                     "use the config and the shardwave version that wrote it");
  };
  const File file = File::open_regular(path);
  const std::uint64_t size = file.stamp().size;
  std::uint64_t header_bytes = 0;
  if (size >= sizeof header_bytes) file.read(0, std::as_writable_bytes(std::span(&header_bytes, 1)));
  const std::uint64_t start = sizeof header_bytes + header_bytes;
  if (header_bytes > kMaxLineBytes || start > size) throw mismatch("not a safetensors file");
  std::string text(header_bytes, ' ');
  file.read(sizeof header_bytes, std::as_writable_bytes(std::span(text)));
  const Json header = parse_json(text, path);

  for (const auto& item : header.items()) {
    if (item.key() != kMetadata && !arrays.contains(item.key())) {
      throw mismatch(fmt::format("the model has no tensor '{}'", item.key()));
    }
  }
  for (const auto& [name, array] : arrays) {
    if (!header.contains(name) || !header[name].is_object())
      throw mismatch(fmt::format("tensor '{}' is missing", name));
    const Json& entry = header[name];
    const Json found{entry.value("dtype", Json()), entry.value("shape", Json())};
    const Json wanted{code_of(array.dtype()), array.shape()};
    if (found != wanted) {
      throw mismatch(
          fmt::format("tensor '{}' is {}, but the model's is {}", name, to_text(found), to_text(wanted)));
    }
    const Json range = entry.value("data_offsets", Json());
    if (!range.is_array() || range.size() != 2 || !range[0].is_number_unsigned() || range[0] > size ||
        range[1] != range[0].get<std::uint64_t>() + array.bytes().size() || range[1] > size - start) {
      throw mismatch(fmt::format("tensor '{}' has wrong offsets", name));
    }
    file.read(start + range[0].get<std::uint64_t>(), array.bytes());
  }
}

}  // namespace shardwave
