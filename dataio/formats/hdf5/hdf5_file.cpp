#include "shardwave/dataio/formats/hdf5/hdf5_file.h"

#include <fmt/core.h>
extern "C" {
#include <lzf.h>
}

#include <algorithm>
#include <cstring>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/hdf5/chunk_filters.h"
#include "shardwave/dataio/formats/hdf5/driver.h"
#include "shardwave/dataio/formats/hdf5/hdf5_layout.h"
#include "shardwave/dataio/formats/hdf5/hdf5_types.h"
#include "shardwave/dataio/formats/hdf5/outside_data.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

/// LZF is part of h5py, not of libhdf5, which needs it where it reads an array for us.
void register_lzf() {
  static const auto allocate = &H5(H5allocate_memory);
  static const auto release = &H5(H5free_memory);
  const auto unpack = [](unsigned /*flags*/, std::size_t count, const unsigned* settings, std::size_t size,
                         std::size_t* capacity, void** buffer) -> std::size_t {
    // The third setting is the size of a chunk, to which earlier filters may have added a header.
    const std::size_t room = count > 2 ? std::size_t{settings[2]} + 1024 : 0;
    void* plain = size > 0 && room > 0 ? allocate(room, false) : nullptr;
    if (plain == nullptr) return 0;
    const std::size_t plain_size = lzf_decompress(*buffer, size, plain, room);
    release(std::exchange(*buffer, plain));
    *capacity = room;
    return plain_size;
  };
  static const H5Z_class2_t filter{H5Z_CLASS_T_VERS, kLzfFilter, 0, 1, "lzf", nullptr, nullptr, unpack};
  if (H5(H5Zfilter_avail)(kLzfFilter) <= 0) H5(H5Zregister)(&filter);
}

/// For the arrays that libhdf5 reads for us, such as virtual ones.
template <ChunkFilter Filter>
void register_compressor(H5Z_filter_t number, const char* name) {
  static const auto allocate = &H5(H5allocate_memory);
  static const auto release = &H5(H5free_memory);
  const auto unpack = [](unsigned /*flags*/, std::size_t /*count*/, const unsigned* /*settings*/,
                         std::size_t size, std::size_t* capacity, void** buffer) -> std::size_t {
    const Bytes packed(static_cast<const std::byte*>(*buffer), size);
    const std::size_t room = stated_size(Filter, packed);
    void* plain = room > 0 ? allocate(room, false) : nullptr;
    if (plain == nullptr) return 0;
    const bool is_sound = unpack_chunk(Filter, packed, {static_cast<std::byte*>(plain), room});
    release(std::exchange(*buffer, plain));
    *capacity = room;
    return is_sound ? room : 0;
  };
  static const H5Z_class2_t filter{H5Z_CLASS_T_VERS, number, 0, 1, name, nullptr, nullptr, unpack};
  // Asking whether the library has one would make it search for plug-ins.
  [[maybe_unused]] static const herr_t registered = H5(H5Zregister)(&filter);
}

template <class Number>
Json numbers_of(const Hdf5Object& array, hid_t as_type) {
  std::vector<Number> numbers(count_values(array.shape()));
  array.checked(H5(H5Dread)(array.id(), as_type, H5S_ALL, H5S_ALL, H5P_DEFAULT, numbers.data()));
  return numbers;
}

}  // namespace

struct Hdf5File::State {
  std::string path;
  Hdf5Id file;
  /// Stays open, since the library's cache of chunks goes with it.
  std::optional<Hdf5Object> last_read;
  ByteSourcePtr bytes;

  Hdf5Object open(const std::string& key, hid_t access = H5P_DEFAULT) const {
    const hid_t id = H5(H5Dopen2)(*file, key.c_str(), access);
    if (id >= 0) return {path, key, id};
    shardwave::require_link_targets(*file, path, key);
    return {path, key, H5(H5Dopen2)(*file, key.c_str(), access)};  // Again, for the library's reason.
  }

  std::optional<Hdf5Object> open_if_present(const std::string& key) const {
    if (key.find('\0') != std::string::npos) return std::nullopt;
    if (key != "/" && (H5(H5Lexists)(*file, key.c_str(), H5P_DEFAULT) <= 0 ||
                       H5(H5Oexists_by_name)(*file, key.c_str(), H5P_DEFAULT) <= 0)) {
      return std::nullopt;
    }
    return Hdf5Object(path, key, H5(H5Oopen)(*file, key.c_str(), H5P_DEFAULT));
  }
};

Hdf5File::Hdf5File(std::string path) : state_(std::make_unique<State>(State{.path = std::move(path)})) {
  open_file(state_->path);  // For the system's reason, if there is one.
  const Hdf5Lock lock;
  register_lzf();
  register_compressor<ChunkFilter::kZstd>(kZstdFilter, "zstd");
  register_compressor<ChunkFilter::kBlosc>(kBloscFilter, "blosc");
  state_->file = Hdf5Id(H5(H5Fopen)(state_->path.c_str(), kHdf5ReadOnly, byte_source_access()));
  if (!state_->file) throw_hdf5_error(state_->path, "open it");
}

Hdf5File::~Hdf5File() = default;

const std::string& Hdf5File::path() const { return state_->path; }

std::optional<Hdf5Entry> Hdf5File::find(const std::string& key) const {
  const Hdf5Lock lock;
  const std::optional<Hdf5Object> object = state_->open_if_present(key);
  const H5I_type_t kind = object ? H5(H5Iget_type)(object->id()) : H5I_BADID;
  if (kind == H5I_GROUP) return Hdf5Entry{.key = key, .is_group = true};
  if (kind != H5I_DATASET) return std::nullopt;
  const Hdf5Id type = object->type();
  return Hdf5Entry{.key = key,
                   .holds_numbers = number_type(*type).has_value(),
                   .type = type_name(*type),
                   .shape = object->shape()};
}

void Hdf5File::require_link_targets(const std::string& key) const {
  const Hdf5Lock lock;
  shardwave::require_link_targets(*state_->file, path(), key);
}

ArrayContents Hdf5File::glance_at(const std::string& key) const {
  const Hdf5Lock lock;
  return glance_at_array(state_->open(key));
}

bool Hdf5File::lies_in_other_files(const std::string& key) const {
  const Hdf5Lock lock;
  const Hdf5Object array = state_->open(key);
  const Hdf5Id creation(array.checked(H5(H5Dget_create_plist)(array.id())));
  return array.is_elsewhere() || H5(H5Pget_layout)(*creation) == H5D_VIRTUAL ||
         H5(H5Pget_external_count)(*creation) != 0;
}

std::vector<std::string> Hdf5File::keys(std::size_t limit) const {
  struct Visit {
    std::size_t limit;
    std::vector<std::string> keys;
  } visit{.limit = limit};
  const auto note = [](hid_t, const char* key, const H5L_info_t*, void* data) noexcept {
    Visit& so_far = *static_cast<Visit*>(data);
    so_far.keys.emplace_back(key);
    return so_far.keys.size() < so_far.limit ? 0 : 1;
  };
  const Hdf5Lock lock;
  if (H5(H5Lvisit)(*state_->file, H5_INDEX_NAME, H5_ITER_NATIVE, note, &visit) < 0)
    throw_hdf5_error(path(), "list what it holds");
  std::ranges::sort(visit.keys);
  return std::move(visit.keys);
}

std::vector<std::string> Hdf5File::texts(const std::string& key, std::size_t most) const {
  constexpr std::size_t kLongestText = 1U << 16U;
  const Hdf5Lock lock;
  const std::optional<Hdf5Entry> entry = find(key);
  if (!entry || entry->type != "text" || count_values(entry->shape) > most) return {};
  const Hdf5Object object = state_->open(key);
  const Hdf5Id type = object.type();
  std::vector<std::string> texts(count_values(entry->shape));
  const auto read_all = [&](void* out) {
    if (!texts.empty()) object.checked(H5(H5Dread)(object.id(), *type, H5S_ALL, H5S_ALL, H5P_DEFAULT, out));
  };
  if (H5(H5Tis_variable_str)(*type) > 0) {
    std::vector<char*> pointers(texts.size());
    read_all(static_cast<void*>(pointers.data()));
    std::ranges::transform(pointers, texts.begin(), [](char* pointer) {
      const std::unique_ptr<char, decltype(&H5free_memory)> text(pointer, &H5(H5free_memory));
      return std::string(text ? text.get() : "");
    });
    return texts;
  }
  const std::size_t width = H5(H5Tget_size)(*type);
  if (width > kLongestText) return {};
  std::string letters(texts.size() * width, '\0');
  read_all(letters.data());
  for (std::size_t i = 0; i < texts.size(); ++i)
    texts[i] = trimmed({&letters[i * width], ::strnlen(&letters[i * width], width)});
  return texts;
}

Json Hdf5File::values(const std::string& key) const {
  const Hdf5Lock lock;
  const std::optional<Hdf5Entry> entry = find(key);
  Json values = Json::array();
  if (!entry || entry->shape.size() != 1 || entry->type.starts_with("complex")) return values;
  if (!entry->holds_numbers) {
    for (const std::string& text : texts(key, count_values(entry->shape))) values.push_back(valid_utf8(text));
    return values;
  }
  const Hdf5Object array = state_->open(key);
  if (entry->type.find("float") != std::string::npos)
    return numbers_of<double>(array, H5(H5T_NATIVE_DOUBLE_g));
  if (entry->type == "uint64") return numbers_of<std::uint64_t>(array, H5(H5T_NATIVE_UINT64_g));
  values = numbers_of<std::int64_t>(array, H5(H5T_NATIVE_INT64_g));
  if (entry->type == "bool") {
    for (Json& value : values) value = value != 0;
  }
  return values;
}

std::vector<FileRange> Hdf5File::locate_byte_strings(const std::string& key) const {
  const Hdf5Lock lock;
  const Hdf5Object array = state_->open(key);
  const Hdf5Id creation(array.checked(H5(H5Fget_create_plist)(*state_->file)));
  hsize_t base = 0;
  array.checked(H5(H5Pget_userblock)(*creation, &base));
  if (!state_->bytes) state_->bytes = open_file(path());
  return locate_strings_of(array, *state_->bytes, base);
}

std::optional<double> Hdf5File::number(const std::string& key, const char* attribute) const {
  const Hdf5Lock lock;
  const std::optional<Hdf5Object> object = state_->open_if_present(key);
  if (!object) return std::nullopt;
  const auto is_one_number = [](hid_t space, hid_t type) {
    const Hdf5Id owned_space(space);
    const Hdf5Id owned_type(type);
    return H5(H5Sget_simple_extent_npoints)(space) == 1 && number_type(type);
  };
  double value = 0;
  const hid_t as_double = H5(H5T_NATIVE_DOUBLE_g);
  if (attribute == nullptr) {
    if (!is_one_number(H5(H5Dget_space)(object->id()), H5(H5Dget_type)(object->id()))) return std::nullopt;
    object->checked(H5(H5Dread)(object->id(), as_double, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value));
  } else {
    const Hdf5Id stored(H5(H5Aopen)(object->id(), attribute, H5P_DEFAULT));
    if (!stored || !is_one_number(H5(H5Aget_space)(*stored), H5(H5Aget_type)(*stored))) return std::nullopt;
    object->checked(H5(H5Aread)(*stored, as_double, &value));
  }
  return value;
}

std::vector<std::string> Hdf5File::members(const std::string& group) const {
  const auto note = [](hid_t, const char* name, const H5L_info_t*, void* names) noexcept {
    static_cast<std::vector<std::string>*>(names)->emplace_back(name);
    return 0;
  };
  const Hdf5Lock lock;
  const Hdf5Object object(path(), group, H5(H5Oopen)(*state_->file, group.c_str(), H5P_DEFAULT));
  std::vector<std::string> names;
  object.checked(H5(H5Literate)(object.id(), H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, note, &names));
  std::ranges::sort(names);
  return names;
}

Hdf5Array Hdf5File::describe(const std::string& key) const {
  const Hdf5Lock lock;
  return describe_array(state_->open(key));
}

void Hdf5File::list_chunks(const Hdf5Array& array, const TakeChunk& take) const {
  const Hdf5Lock lock;
  list_written_chunks(state_->open(array.key), array, take);
}

void Hdf5File::read(const std::string& key, const Box& box, std::span<std::byte> out) const {
  const Hdf5Lock lock;
  if (!state_->last_read || state_->last_read->key() != key) {
    constexpr std::size_t kPrimeSlots = 65521;
    const Hdf5Id access(H5(H5Pcreate)(H5(H5P_CLS_DATASET_ACCESS_ID_g)));
    H5(H5Pset_chunk_cache)(*access, kPrimeSlots, kChunkCacheBytes, H5D_CHUNK_CACHE_W0_DEFAULT);
    state_->last_read = state_->open(key, *access);
  }
  const Hdf5Object& object = *state_->last_read;
  const Hdf5Id type = object.type();
  const std::optional<NumberType> number = number_type(*type);
  const Hdf5Id stored = object.space();
  take_unopened_file();
  // A linked file can change without the one that was indexed.
  if (!number || array_bytes(number->dtype, box.count) != out.size() ||
      H5(H5Sget_simple_extent_ndims)(*stored) != std::ssize(box.count)) {
    object.refuse("changed after it was indexed", "run `shardwave index` on the dataset and start again");
  }
  const std::vector<hsize_t> start(box.start.begin(), box.start.end());
  const std::vector<hsize_t> count(box.count.begin(), box.count.end());
  const Hdf5Id wanted(
      object.checked(H5(H5Screate_simple)(static_cast<int>(count.size()), count.data(), nullptr)));
  object.checked(
      H5(H5Sselect_hyperslab)(*stored, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
  std::ranges::fill(out, std::byte{});  // The library leaves alone what has no fill value.
  object.checked(
      H5(H5Dread)(object.id(), number->converted.value_or(*type), *wanted, *stored, H5P_DEFAULT, out.data()));
  if (const std::string lost = take_unopened_file(); !lost.empty()) {
    throw IoError({.file = path()},
                  fmt::format("'{}' takes values from {}, which cannot be opened", excerpt(key), lost),
                  "restore that file, and start again");
  }
}

}  // namespace shardwave
