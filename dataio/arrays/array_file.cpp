#include "shardwave/dataio/arrays/array_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/arrays/npy.h"
#include "shardwave/dataio/arrays/torch_file.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

bool is_pickle(std::string_view head) {
  return head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
}

ArrayEntry describe_npy(const ByteSourcePtr& file, const Extent& extent, std::string name) {
  const NpyHeader header = read_npy_header(*peek_at(file, extent));
  ArrayEntry stored{.name = std::move(name),
                    .dtype = header.dtype,
                    .shape = header.shape,
                    .strides = dense_strides(header.shape, header.fortran_order),
                    .big_endian = header.big_endian,
                    .extent = extent,
                    .offset = header.data_offset};
  check_layout(stored, file->name());
  return stored;
}

ArrayListing list_npz(const ByteSourcePtr& file, const std::vector<ZipMember>& members) {
  constexpr std::string_view kSuffix = ".npy";
  const auto is_array = [&](const ZipMember& member) { return member.name.ends_with(kSuffix); };
  if (!members.empty() && std::ranges::none_of(members, is_array)) {
    throw DataError({.file = file->name()}, "is a zip of other files than arrays",
                    "unpack it and name the folder");
  }
  ArrayListing listing;
  for (const ZipMember& member : members) {
    std::string name = member.name;
    if (is_array(member)) name.resize(name.size() - kSuffix.size());
    try {
      listing.arrays.push_back(describe_npy(file, member.extent, name));
    } catch (const DataError& fault) {
      listing.arrays.push_back({.name = name, .fault = fault});
    }
  }
  return listing;
}

ArrayListing list_arrays(const ByteSourcePtr& file) {
  const std::string head = file->read_text(0, 64);
  if (is_npy(head)) return {.arrays = {describe_npy(file, Extent::plain(0, file->size()), "")}};
  if (is_pickle(head)) return list_legacy_torch(*file);
  if (is_zip(head)) {
    const std::vector<ZipMember> members = list_zip(*file);
    return is_torch_zip(members) ? list_torch_zip(*file, members) : list_npz(file, members);
  }
  if (head.starts_with("version https://git-lfs")) {
    throw DataError({.file = file->name()}, "is a Git LFS pointer", "fetch the data with `git lfs pull`");
  }
  throw DataError({.file = file->name()}, head.empty() ? "is empty" : "is not a .npy, .npz or .pt file",
                  "save it with numpy.save, numpy.savez or torch.save");
}

}  // namespace

ArrayFile::ArrayFile(ByteSourcePtr source) : source_(std::move(source)), listing_(list_arrays(source_)) {
  for (ArrayEntry& stored : listing_.arrays) {
    if (!stored.fault || stored.name.empty()) continue;
    stored.fault =
        DataError({.file = source_->name()},
                  fmt::format("has a member '{}' that {}", excerpt(stored.name), stored.fault->finding()),
                  stored.fault->remedy());
  }
}

Array ArrayFile::read(std::string_view name) const {
  return read(find_array(arrays(), name, source_->name()));
}

bool is_array_file(std::string_view head) { return is_npy(head) || is_zip(head) || is_pickle(head); }

const ArrayEntry& find_array(const std::vector<ArrayEntry>& arrays, std::string_view name,
                             const std::string& file) {
  const auto found = name.empty() && arrays.size() == 1 ? arrays.begin()
                                                        : std::ranges::find(arrays, name, &ArrayEntry::name);
  if (found != arrays.end()) {
    if (found->fault) throw DataError({.file = file}, found->fault->finding(), found->fault->remedy());
    return *found;
  }
  if (arrays.empty()) throw DataError({.file = file}, "holds no arrays", "check that it is the right file");
  if (name.empty()) {
    throw DataError({.file = file}, fmt::format("holds {} arrays where one is expected", arrays.size()),
                    fmt::format("pick one, as in FILE#{}", excerpt(arrays.front().name)));
  }
  std::vector<std::string> names(arrays.size());
  std::ranges::transform(arrays, names.begin(), &ArrayEntry::name);
  throw DataError({.file = file}, fmt::format("has no member '{}'", name),
                  names.front().empty() ? "it holds one array, so leave the name out" : suggest(name, names));
}

}  // namespace shardwave
