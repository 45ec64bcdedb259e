#include "shardwave/dataio/formats/hdf5/outside_data.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "shardwave/dataio/formats/hdf5/driver.h"
#include "shardwave/dataio/formats/hdf5/hdf5_index.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

constexpr const char* kRestoreIt = "restore that file, or write the array anew without it";

/// From one of the library's functions that give a name's length when they get no buffer.
template <class Get>
std::string name_from(const Hdf5Object& object, const Get& get) {
  std::string name(object.checked(get(nullptr, 0)), '\0');
  object.checked(get(name.data(), name.size() + 1));
  return name;
}

/// That of the array itself, to which a link may have led.
std::string holder_of(const Hdf5Object& array) {
  return name_from(array,
                   [&](char* out, std::size_t size) { return H5(H5Fget_name)(array.id(), out, size); });
}

std::string folder_before(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

/// The folders in one of the library's variables, each with a closing slash.
std::vector<std::string> prefixes_in(const char* variable, const std::string& holder) {
  constexpr std::string_view kOrigin = "${ORIGIN}";
  const char* value = std::getenv(variable);
  std::vector<std::string> prefixes;
  for (std::string_view rest = value == nullptr ? "" : value; !rest.empty();) {
    std::string prefix(rest.substr(0, rest.find(':')));
    rest.remove_prefix(std::min(rest.size(), prefix.size() + 1));
    if (prefix.starts_with(kOrigin)) prefix.replace(0, kOrigin.size(), folder_before(holder) + '.');
    if (!prefix.empty()) prefixes.push_back(prefix + '/');
  }
  return prefixes;
}

/// Looks where the library does, and in its order.
std::optional<std::string> find_source_file(const std::string& name, const std::string& holder) {
  if (name == ".") return holder;
  std::vector<std::string> places;
  if (name.starts_with('/')) places.push_back(name);
  const std::string relative = name.starts_with('/') ? name.substr(name.rfind('/') + 1) : name;
  for (const std::string& prefix : prefixes_in("HDF5_VDS_PREFIX", holder))
    places.push_back(prefix + relative);
  if (!store_of(holder).is_remote()) places.push_back(folder_before(holder) + relative);
  places.push_back(relative);
  places.push_back(folder_before(real_path(holder)) + relative);
  for (const std::string& place : places) {
    note_linked_file(place);
    if (is_offered(place)) return place;
  }
  return std::nullopt;
}

/// In the name of a source, %b stands for the number of a block and %% for a percent sign.
std::string with_block(const std::string& pattern, std::uint64_t block) {
  std::string name;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const bool is_escaped = pattern[i] == '%';
    if (is_escaped) ++i;
    const bool is_block = is_escaped && pattern[i] == 'b';
    name += is_block ? std::to_string(block) : std::string(1, pattern[std::min(i, pattern.size() - 1)]);
  }
  return name;
}

/// Whether a source of this shape has all that the mapping takes from it.
bool covers(const Shape& shape, hid_t in_source, hid_t in_array) {
  const hssize_t wanted = H5(H5Sget_select_npoints)(in_array);
  if (wanted <= 0) return true;  // An unlimited mapping grows with its source.
  if (std::cmp_less(count_values(shape), wanted)) return false;
  std::array<hsize_t, H5S_MAX_RANK> first{};
  std::array<hsize_t, H5S_MAX_RANK> last{};
  if (H5(H5Sget_select_type)(in_source) != H5S_SEL_HYPERSLABS ||
      H5(H5Sget_select_bounds)(in_source, first.data(), last.data()) < 0) {
    return true;
  }
  return std::equal(shape.begin(), shape.end(), last.begin(),
                    [](std::int64_t length, hsize_t end) { return std::cmp_less(end, length); });
}

void require_external_storage(const Hdf5Object& array, hid_t creation) {
  const int files = array.checked(H5(H5Pget_external_count)(creation));
  if (files == 0) return;
  const std::vector<std::string> prefixes = prefixes_in("HDF5_EXTFILE_PREFIX", holder_of(array));
  std::uint64_t left = count_values(array.shape()) * H5(H5Tget_size)(*array.type());
  for (int i = 0; i < files && left > 0; ++i) {
    std::array<char, 4096> name{};
    off_t offset = 0;
    hsize_t room = 0;
    array.checked(H5(H5Pget_external)(creation, i, name.size() - 1, name.data(), &offset, &room));
    const std::string path = (prefixes.empty() || name[0] == '/' ? "" : prefixes.front()) + name.data();
    const std::uint64_t used = std::min<std::uint64_t>(room, left);
    left -= used;
    note_linked_file(path);
    const std::optional<FileStamp> stamp = stamp_of(path);
    if (!stamp) {
      array.refuse(fmt::format("is stored in {}, which is missing", path),
                   "restore it or, if it lies beside the HDF5 file, set HDF5_EXTFILE_PREFIX='${ORIGIN}'");
    }
    if (stamp->size < offset + used) {
      array.refuse(fmt::format("needs {} bytes of {}, which has {}", offset + used, path, stamp->size),
                   "that file is cut short, so copy it again");
    }
  }
}

class SourceChecker {
 public:
  void check(const Hdf5Object& array, int depth) {
    constexpr int kMostLevels = 16;
    const Hdf5Id creation(array.checked(H5(H5Dget_create_plist)(array.id())));
    require_external_storage(array, *creation);
    if (H5(H5Pget_layout)(*creation) != H5D_VIRTUAL) return;
    if (depth == kMostLevels)
      array.refuse(fmt::format("leads through {} virtual arrays", depth),
                   "check that they do not name each other");
    std::size_t mappings = 0;
    array.checked(H5(H5Pget_virtual_count)(*creation, &mappings));
    for (std::size_t i = 0; i < mappings; ++i) check_mapping(array, *creation, i, depth);
  }

 private:
  void check_mapping(const Hdf5Object& array, hid_t creation, std::size_t i, int depth) {
    const std::string files = name_from(array, [&](char* out, std::size_t size) {
      return H5(H5Pget_virtual_filename)(creation, i, out, size);
    });
    const std::string keys = name_from(array, [&](char* out, std::size_t size) {
      return H5(H5Pget_virtual_dsetname)(creation, i, out, size);
    });
    const std::string holder = holder_of(array);
    const auto shape_at = [&](std::uint64_t block) -> const std::optional<Shape>* {
      const std::optional<std::string> path = find_source_file(with_block(files, block), holder);
      return path ? &shape_of(*path, with_block(keys, block), depth) : nullptr;
    };
    const auto has = [&](std::uint64_t block) {
      return shape_at(block) != nullptr && shape_at(block)->has_value();
    };
    std::uint64_t block = 0;
    if (with_block(files + keys, 0) != with_block(files + keys, 1)) {
      // The library ends the array at the first block that is missing.
      while (has(block)) ++block;
      if (block > 0 && !has(block + 1)) return;
    }
    const std::string source = fmt::format("takes values from '{}' in {}", excerpt(with_block(keys, block)),
                                           with_block(files, block));
    const std::optional<Shape>* shape = shape_at(block);
    if (shape == nullptr) array.refuse(source + ", and that file is missing", kRestoreIt);
    if (!*shape) array.refuse(source + ", and that file has no such array", kRestoreIt);
    if (!covers(**shape, *Hdf5Id(H5(H5Pget_virtual_srcspace)(creation, i)),
                *Hdf5Id(H5(H5Pget_virtual_vspace)(creation, i)))) {
      array.refuse(source + ", which has too few", kRestoreIt);
    }
  }

  /// Empty if the file has no such array.
  const std::optional<Shape>& shape_of(const std::string& path, const std::string& key, int depth) {
    if (const auto known = shapes_.find({path, key}); known != shapes_.end()) return known->second;
    open_file(path);  // For the system's reason, if there is one.
    const Hdf5Id file(H5(H5Fopen)(path.c_str(), kHdf5ReadOnly, byte_source_access()));
    if (!file) throw_hdf5_error(path, "open it");
    require_link_targets(*file, path, key);
    std::optional<Shape> shape;
    if (H5(H5Oexists_by_name)(*file, key.c_str(), H5P_DEFAULT) > 0) {
      const Hdf5Object source(path, key, H5(H5Dopen2)(*file, key.c_str(), H5P_DEFAULT));
      check(source, depth + 1);
      shape = source.shape();
    }
    return shapes_[{path, key}] = std::move(shape);
  }

  std::map<std::pair<std::string, std::string>, std::optional<Shape>> shapes_;
};

}  // namespace

void require_outside_data(const Hdf5Object& array) { SourceChecker().check(array, 0); }

void require_link_targets(hid_t file, const std::string& path, const std::string& key) {
  for (std::size_t end = 0; end < key.size();) {
    end = std::min(key.find('/', end + 1), key.size());
    const std::string link = key.substr(0, end);
    H5L_info_t info{};
    if (H5(H5Lget_info)(file, link.c_str(), &info, H5P_DEFAULT) < 0) return;
    if (info.type != H5L_TYPE_EXTERNAL || H5(H5Oexists_by_name)(file, link.c_str(), H5P_DEFAULT) > 0)
      continue;
    std::string value(info.u.val_size, '\0');
    const char* target_file = nullptr;
    const char* target_key = nullptr;
    if (H5(H5Lget_val)(file, link.c_str(), value.data(), value.size(), H5P_DEFAULT) < 0 ||
        H5(H5Lunpack_elink_val)(value.data(), value.size(), nullptr, &target_file, &target_key) < 0) {
      throw_hdf5_error(path, fmt::format("read '{}'", excerpt(link)));
    }
    throw DataError({.file = path},
                    fmt::format("'{}' is a link to '{}' in {}, which is missing or cannot be opened",
                                excerpt(link), excerpt(target_key), target_file),
                    "restore that file, or name another array by " + option("dataset_key"));
  }
}

}  // namespace shardwave
