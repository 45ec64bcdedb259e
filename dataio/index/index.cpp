#include "shardwave/dataio/index/index.h"

#include <bit>
#include <cstring>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/index/guarded_mapping.h"

namespace shardwave {

static_assert(std::endian::native == std::endian::little,
              "indexes and shards are read as they lie in memory");

void throw_damaged_index(const std::string& index_name) {
  throw DataError({.file = index_name}, "this index is damaged", "delete it and it will be built again");
}

void IndexSeal::throw_broken() const {
  throw IoError({.file = name}, "this index was cut short or lost while in use",
                "start again to build it anew");
}

Index::Index(const File& file) : seal_{file.path()} {
  const std::size_t size = file.stamp().size;
  if (size == 0) throw_damaged_index(seal_.name);
  const auto mapping = std::make_shared<GuardedMapping>(file, size);
  mapping_ = mapping;
  read_directory(mapping->bytes());
}

Index::Index(Bytes bytes, std::string name) : seal_{std::move(name)} { read_directory(bytes); }

Index::~Index() = default;

const Json& Index::summary() const { return *summary_; }

bool Index::matches_checksum() const { return to_hex(checksum(body_)) == body_checksum_; }

void Index::read_directory(Bytes bytes) {
  IndexFooter footer;
  if (bytes.size() < sizeof footer) throw_damaged_index(seal_.name);
  std::memcpy(&footer, bytes.last(sizeof footer).data(), sizeof footer);
  seal_.last_byte = &bytes.back();
  bytes = bytes.first(bytes.size() - sizeof footer);
  if (footer.magic != IndexFooter::kMagic || footer.directory_bytes > bytes.size() ||
      checksum(bytes.last(footer.directory_bytes)) != footer.directory_checksum) {
    throw_damaged_index(seal_.name);
  }
  try {
    const Json directory = parse_json(text_of(bytes.last(footer.directory_bytes)), seal_.name);
    for (const auto& [section, range] : directory.at("sections").items()) {
      if (!range.at(0).is_number_unsigned() || !range.at(1).is_number_unsigned())
        throw_damaged_index(seal_.name);
      const std::uint64_t offset = range[0];
      const std::uint64_t size = range[1];
      if (offset % 8 != 0 || offset > bytes.size() || size > bytes.size() - offset)
        throw_damaged_index(seal_.name);
      sections_[section] = bytes.subspan(offset, size);
    }
    body_ = bytes.first(bytes.size() - footer.directory_bytes);
    body_checksum_ = directory.value("checksum", "");
    summary_ = std::make_unique<Json>(directory.at("summary"));
  } catch (const Json::exception&) {
    throw_damaged_index(seal_.name);
  }
}

}  // namespace shardwave
