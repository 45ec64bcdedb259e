#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include "shardwave/dataio/arrays/array_file.h"
#include "shardwave/dataio/arrays/pickle.h"

// What the objects in a pickle from torch.save mean.
namespace shardwave {

/// Where the storage with each key lies.
using StorageExtents = std::map<std::string_view, Extent>;

/// Throws DataError, with the name, if the pickle refers to anything but tensors and plain data.
void refuse_foreign_globals(const Pickle& pickle, const std::string& file);

/// The size of one value in each storage whose type is known, by its key.
std::map<std::string_view, std::size_t> storage_value_bytes(const Pickle& pickle);

ArrayListing list_torch_objects(const Pickle& pickle, const StorageExtents& storages,
                                const std::string& file);

}  // namespace shardwave
