#include "shardwave/trainer/checkpoint/safetensors.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr const char* kMetadata = "__metadata__";

// In the order of DType.
constexpr std::array kCodes{"BOOL", "I8",  "U8",  "I16",  "U16", "I32", "U32",
                            "I64",  "U64", "F16", "BF16", "F32", "F64"};

const char* code_of(DType dtype) { return kCodes.at(static_cast<std::size_t>(dtype)); }

/// The length of the header, if the file starts like one.
std::optional<std::uint64_t> header_bytes_of(const File& file) {
  struct Start {
    std::uint64_t header_bytes = 0;
    char first_letter = 0;
  } start;
  const std::size_t count = file.read_some(0, std::as_writable_bytes(std::span(&start, 1)));
  const bool fits =
      count > sizeof start.header_bytes && start.first_letter == '{' && start.header_bytes <= kMaxLineBytes;
  return fits ? std::optional(start.header_bytes) : std::nullopt;
}

bool is_count_list(const Json& list) {
  return list.is_array() &&
         std::ranges::all_of(list, [](const Json& item) { return item.is_number_unsigned(); });
}

std::string header_of(const NamedArrays& arrays, const std::map<std::string, std::string>& metadata) {
  Json header{{kMetadata, {{"format", "pt"}}}};
  for (const auto& [key, value] : metadata) header[kMetadata][key] = value;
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

FileDigest write_safetensors(FileSystem& fs, const std::filesystem::path& path, const NamedArrays& arrays,
                             const std::map<std::string, std::string>& metadata) {
  const File file = fs.create(path);
  RunningChecksum sum;
  std::uint64_t size = 0;
  const auto append = [&](Bytes bytes) {
    fs.write(file, size, bytes);
    sum.add(bytes);
    size += bytes.size();
  };
  const std::string header = header_of(arrays, metadata);
  append(record_bytes(std::uint64_t{header.size()}));
  append(bytes_of(header));
  for (const auto& [name, array] : arrays) append(array.bytes());
  fs.sync(file);
  return {.bytes = size, .checksum = sum.value()};
}

FileDigest publish_safetensors(FileSystem& fs, const std::filesystem::path& path, const NamedArrays& arrays,
                               const std::map<std::string, std::string>& metadata) {
  const FileDigest digest = write_safetensors(fs, partial_path(path), arrays, metadata);
  fs.rename(partial_path(path), path);
  fs.sync_folder(std::filesystem::absolute(path).parent_path());
  return digest;
}

bool is_safetensors(const std::filesystem::path& path) {
  return header_bytes_of(File::open_regular(path)).has_value();
}

SafetensorsFile::SafetensorsFile(const std::filesystem::path& path) : file_(File::open_regular(path)) {
  const auto damaged = [&](const std::string& finding) {
    return DataError({.file = path}, finding, "check that it was written and copied whole");
  };
  const std::uint64_t size = file_.stamp().size;
  const std::optional<std::uint64_t> header_bytes = header_bytes_of(file_);
  const std::uint64_t start = sizeof(std::uint64_t) + header_bytes.value_or(0);
  if (!header_bytes || start > size) throw damaged("not a safetensors file");
  std::string text(*header_bytes, ' ');
  file_.read(sizeof(std::uint64_t), std::as_writable_bytes(std::span(text)));
  const Json header = parse_json(text, path);

  for (const auto& [name, stored] : header.items()) {
    if (!stored.is_object()) throw damaged(fmt::format("'{}' is no tensor", excerpt(name)));
    if (name == kMetadata) {
      for (const auto& [key, value] : stored.items())
        metadata_[key] = value.is_string() ? value.get<std::string>() : to_text(value);
      continue;
    }
    const Json type = stored.value("dtype", Json());
    const auto* code = std::ranges::find_if(kCodes, [&](const char* known) { return type == known; });
    if (code == kCodes.end()) {
      throw DataError({.file = path},
                      fmt::format("tensor '{}' has the type {}", excerpt(name), excerpt(to_text(type))),
                      "save it as float32");
    }
    const Json shape = stored.value("shape", Json());
    const Json range = stored.value("data_offsets", Json());
    if (!is_count_list(shape) || !is_count_list(range) || range.size() != 2)
      throw damaged(fmt::format("tensor '{}' has no shape or offsets", excerpt(name)));
    const TensorForm form{.dtype = static_cast<DType>(code - kCodes.begin()), .shape = shape.get<Shape>()};
    const Run run{.offset = start + range[0].get<std::uint64_t>(),
                  .bytes = array_bytes(form.dtype, form.shape)};
    if (range[0] > size || range[1] > size - start || range[1] != range[0].get<std::uint64_t>() + run.bytes)
      throw damaged(fmt::format("tensor '{}' has wrong offsets", excerpt(name)));
    entries_.emplace(name, Entry{.form = form, .runs = {run}});
  }
}

SafetensorsFile SafetensorsFile::joined(const std::vector<std::filesystem::path>& parts) {
  SafetensorsFile whole(parts.front());
  if (parts.size() == 1) return whole;
  whole.take_whole_shapes();
  for (const std::filesystem::path& path : std::span(parts).subspan(1)) {
    SafetensorsFile part(path);
    part.take_whole_shapes();
    for (const auto& [name, entry] : part.entries_) {
      Entry& joint = whole.entries_.try_emplace(name, Entry{.form = entry.form}).first->second;
      joint.runs.push_back({.part = path, .offset = entry.runs[0].offset, .bytes = entry.runs[0].bytes});
    }
  }
  for (const auto& [name, entry] : whole.entries_) {
    std::uint64_t bytes = 0;
    for (const Run& run : entry.runs) bytes += run.bytes;
    if (bytes != array_bytes(entry.form.dtype, entry.form.shape)) {
      throw DataError({.file = parts.front()},
                      fmt::format("the parts of tensor '{}' do not add up to its shape", excerpt(name)),
                      "restore all parts from one checkpoint");
    }
  }
  return whole;
}

void SafetensorsFile::take_whole_shapes() {
  const auto stored = metadata_.extract(kWholeShapes);
  if (stored.empty()) return;
  const Json shapes = parse_json(stored.mapped(), path());
  for (auto& [name, entry] : entries_) {
    if (shapes.contains(name) && is_count_list(shapes[name])) entry.form.shape = shapes[name].get<Shape>();
  }
}

void SafetensorsFile::read_into(const Entry& entry, std::span<std::byte> out) const {
  for (const Run& run : entry.runs) {
    if (run.part.empty()) {
      file_.read(run.offset, out.first(run.bytes));
    } else {
      File::open_regular(run.part).read(run.offset, out.first(run.bytes));
    }
    out = out.subspan(run.bytes);
  }
}

std::vector<std::string> SafetensorsFile::names() const {
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) names.push_back(name);
  return names;
}

Array SafetensorsFile::read(const std::string& name) const {
  const Entry& entry = entries_.at(name);
  Array array(entry.form.dtype, entry.form.shape);
  read_into(entry, array.bytes());
  return array;
}

void SafetensorsFile::require(const std::map<std::string, TensorForm>& forms) const {
  const auto mismatch = [&](const std::string& finding) {
    return DataError({.file = file_.path()}, finding,
                     "use the config and the shardwave version that wrote it");
  };
  for (const auto& [name, entry] : entries_) {
    if (!forms.contains(name)) throw mismatch(fmt::format("the model has no tensor '{}'", name));
  }
  for (const auto& [name, form] : forms) {
    const auto found = entries_.find(name);
    if (found == entries_.end()) throw mismatch(fmt::format("tensor '{}' is missing", name));
    const TensorForm& stored = found->second.form;
    if (stored.dtype != form.dtype || stored.shape != form.shape) {
      throw mismatch(fmt::format("tensor '{}' is {}, but the model's is {}", name,
                                 to_text({code_of(stored.dtype), stored.shape}),
                                 to_text({code_of(form.dtype), form.shape})));
    }
  }
}

void SafetensorsFile::fill(const NamedArrays& arrays) const {
  std::map<std::string, TensorForm> forms;
  for (const auto& [name, array] : arrays) forms[name] = {.dtype = array.dtype(), .shape = array.shape()};
  require(forms);
  for (const auto& [name, array] : arrays) read_into(entries_.at(name), array.bytes());
}

}  // namespace shardwave
