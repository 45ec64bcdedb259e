#include "shardwave/dataio/index/index.h"

#include <sys/mman.h>

#include <bit>
#include <cerrno>
#include <cstring>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"

namespace shardwave {

static_assert(std::endian::native == std::endian::little,
              "indexes and shards are read as they lie in memory");

void throw_damaged_index(const std::string& index_name) {
  throw DataError({.file = index_name}, "this index is damaged", "delete it and it will be built again");
}

Index::Index(const File& file) : name_(file.path()) {
  const std::size_t size = file.stamp().size;
  if (size == 0) throw_damaged_index(name_);
  // Index files are replaced by renaming and never rewritten, so the mapping cannot shrink.
  void* address = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file.descriptor(), 0);
  if (address == MAP_FAILED) throw_system_error(name_, "map", errno);
  mapping_ = {address, [size](void* mapped) { ::munmap(mapped, size); }};
  read_directory({static_cast<const std::byte*>(address), size});
}

Index::Index(Bytes bytes, std::string name) : name_(std::move(name)) { read_directory(bytes); }

Index::~Index() = default;

const Json& Index::summary() const { return *summary_; }

void Index::read_directory(Bytes bytes) {
  IndexFooter footer;
  if (bytes.size() < sizeof footer) throw_damaged_index(name_);
  std::memcpy(&footer, bytes.last(sizeof footer).data(), sizeof footer);
  bytes = bytes.first(bytes.size() - sizeof footer);
  if (footer.magic != IndexFooter::kMagic || footer.directory_bytes > bytes.size() ||
      checksum(bytes.last(footer.directory_bytes)) != footer.directory_checksum) {
    throw_damaged_index(name_);
  }
  try {
    const Json directory = parse_json(text_of(bytes.last(footer.directory_bytes)), name_);
    for (const auto& [section, range] : directory.at("sections").items()) {
      if (!range.at(0).is_number_unsigned() || !range.at(1).is_number_unsigned()) throw_damaged_index(name_);
      const std::uint64_t offset = range[0];
      const std::uint64_t size = range[1];
      if (offset % 8 != 0 || offset > bytes.size() || size > bytes.size() - offset)
        throw_damaged_index(name_);
      sections_[section] = bytes.subspan(offset, size);
    }
    summary_ = std::make_unique<Json>(directory.at("summary"));
  } catch (const Json::exception&) {
    throw_damaged_index(name_);
  }
}

}  // namespace shardwave
