#include "shardwave/dataio/formats/hdf5/byte_strings.h"

#include <fmt/core.h>

#include <map>

#include "shardwave/dataio/arrays/packed.h"
#include "shardwave/dataio/core/waiting_work.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kHeapHeaderBytes = 16;

[[noreturn]] void throw_damaged_heap(const ByteSource& file, std::uint64_t at) {
  throw DataError({.file = file.name()}, fmt::format("has a damaged heap at byte {}", at),
                  "the file is damaged, so copy it again");
}

/// By their numbers, of which there are 65,535 at most. Only headers are read.
std::map<std::uint32_t, FileRange> objects_of_heap(const ByteSource& file, std::uint64_t start) {
  const std::string head = file.read_text(start, kHeapHeaderBytes);
  if (head.size() < kHeapHeaderBytes || !head.starts_with("GCOL\1")) throw_damaged_heap(file, start);
  const auto size = Unpacker(std::string_view(head).substr(8), file.name(), "a heap").take<std::uint64_t>();
  if (size > file.size() - start) throw_damaged_heap(file, start);
  std::map<std::uint32_t, FileRange> objects;
  for (std::uint64_t at = kHeapHeaderBytes; at + kHeapHeaderBytes <= size;) {
    const std::string bytes = file.read_text(start + at, kHeapHeaderBytes);
    Unpacker fields(bytes, file.name(), "a heap");
    const auto number = fields.take<std::uint16_t>();
    if (number == 0) break;  // The free space comes last.
    fields.take(6);
    at += kHeapHeaderBytes;
    const FileRange object{start + at, fields.take<std::uint64_t>()};
    if (object.size > size - at || !objects.emplace(number, object).second) throw_damaged_heap(file, start);
    at += object.size + (-object.size % 8);
  }
  return objects;
}

}  // namespace

std::vector<FileRange> locate_in_heaps(const ByteSource& file, std::uint64_t base,
                                       std::string_view references) {
  struct Wanted {
    std::size_t position;
    std::uint32_t number;
  };
  std::vector<FileRange> ranges;
  std::map<std::uint64_t, std::vector<Wanted>> by_heap;
  for (Unpacker fields(references, file.name(), "a list of references"); !fields.rest().empty();) {
    ranges.push_back({.size = fields.take<std::uint32_t>()});
    const auto address = fields.take<std::uint64_t>();
    const auto number = fields.take<std::uint32_t>();
    if (ranges.back().size > 0) by_heap[base + address].push_back({ranges.size() - 1, number});
  }
  const std::vector<std::pair<std::uint64_t, std::vector<Wanted>>> heaps(by_heap.begin(), by_heap.end());
  for_each_waiting(heaps.size(), [&](std::uint64_t i) {
    const std::map<std::uint32_t, FileRange> objects = objects_of_heap(file, heaps[i].first);
    for (const auto& [position, number] : heaps[i].second) {
      const auto found = objects.find(number);
      if (found == objects.end() || found->second.size < ranges[position].size)
        throw_damaged_heap(file, heaps[i].first);
      ranges[position].offset = found->second.offset;
    }
  });
  return ranges;
}

}  // namespace shardwave
