#include "shardwave/dataio/arrays/torch_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <string>

#include "shardwave/dataio/arrays/packed.h"
#include "shardwave/dataio/arrays/pickle.h"
#include "shardwave/dataio/arrays/torch_objects.h"
#include "shardwave/dataio/core/limits.h"

namespace shardwave {
namespace {

constexpr std::string_view kPickleName = "/data.pkl";

const ZipMember* find_pickle(const std::vector<ZipMember>& members) {
  const auto found = std::ranges::find_if(members, [](const ZipMember& member) {
    return member.name.ends_with(kPickleName) && std::ranges::count(member.name, '/') == 1;
  });
  return found == members.end() ? nullptr : &*found;
}

/// torch.save can be told not to compute CRCs, and then writes 0.
Extent with_crc_if_computed(Extent extent) {
  if (extent.crc == 0) extent.has_crc = 0;
  return extent;
}

std::string read_record(const ByteSource& file, const Extent& extent) {
  if (extent.size > kMaxPickleBytes) {
    throw DataError({.file = file.name()},
                    fmt::format("has a pickle beyond the limit of {} MiB", kMaxPickleBytes >> 20U),
                    "save its large values as tensors");
  }
  std::string bytes(extent.size, '\0');
  read_extent(file, with_crc_if_computed(extent), std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

/// Each storage is its count of values and then the values, in the order of `keys`.
StorageExtents locate_legacy_storages(const ByteSource& file, std::uint64_t offset, const PickleValue& keys,
                                      const Pickle& objects) {
  const std::map<std::string_view, std::size_t> value_bytes = storage_value_bytes(objects);
  StorageExtents storages;
  for (const PickleValue* key : keys.items) {
    const std::string count_bytes = file.read_text(offset, sizeof(std::uint64_t));
    const auto count = Unpacker(count_bytes, file.name(), "a storage").take<std::uint64_t>();
    offset += sizeof count;
    const auto known = value_bytes.find(key->text);
    if (known == value_bytes.end() || count > (file.size() - offset) / known->second) {
      throw DataError({.file = file.name()}, "has a storage that is cut short or of an unknown type",
                      "copy it again, or save it with a current torch.save");
    }
    storages[key->text] = Extent::plain(offset, count * known->second);
    offset += count * known->second;
  }
  return storages;
}

}  // namespace

bool is_torch_zip(const std::vector<ZipMember>& members) { return find_pickle(members) != nullptr; }

ArrayListing list_torch_zip(const ByteSource& file, const std::vector<ZipMember>& members) {
  const ZipMember& pickled = *find_pickle(members);
  const std::string folder = pickled.name.substr(0, pickled.name.find('/') + 1);
  const std::string storage_folder = folder + "data/";
  StorageExtents storages;
  const ZipMember* byte_order = nullptr;
  for (const ZipMember& member : members) {
    if (member.name.starts_with(storage_folder)) {
      storages[std::string_view(member.name).substr(storage_folder.size())] =
          with_crc_if_computed(member.extent);
    } else if (member.name == folder + "byteorder") {
      byte_order = &member;
    } else if (member.name == folder + "constants.pkl") {
      throw DataError({.file = file.name()}, "is a TorchScript program, which is never run",
                      "save its state_dict() with torch.save");
    }
  }
  const std::string bytes = read_record(file, pickled.extent);
  const Pickle objects(bytes, file.name());
  refuse_foreign_globals(objects, file.name());
  ArrayListing listing = list_torch_objects(objects, storages, file.name());
  if (byte_order != nullptr && read_record(file, byte_order->extent) == "big") {
    for (ArrayEntry& stored : listing.arrays) stored.big_endian = true;
  }
  return listing;
}

ArrayListing list_legacy_torch(const ByteSource& file) {
  constexpr std::string_view kMagicNumber = "\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";
  if (file.read_text(0, 32).find(kMagicNumber) == std::string::npos) {
    throw DataError({.file = file.name()}, "is a plain Python pickle, which is never loaded",
                    "save it with torch.save or numpy.save");
  }
  const std::string head = file.read_text(0, kMaxPickleBytes);
  std::string_view rest = head;
  // The magic number, the version and facts about the machine come first.
  for (int skipped = 0; skipped < 3; ++skipped) rest.remove_prefix(Pickle(rest, file.name()).size_bytes());
  const Pickle objects(rest, file.name());
  refuse_foreign_globals(objects, file.name());
  rest.remove_prefix(objects.size_bytes());
  const Pickle keys(rest, file.name());
  const std::uint64_t offset = head.size() - rest.size() + keys.size_bytes();
  return list_torch_objects(objects, locate_legacy_storages(file, offset, keys.root(), objects), file.name());
}

}  // namespace shardwave
