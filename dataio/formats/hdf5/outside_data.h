#pragma once

#include <string>

#include "shardwave/dataio/formats/hdf5/hdf5_object.h"

// libhdf5 gives zeros, or nothing, for data in other files that are missing. These throw DataError instead,
// naming the file. Both need an Hdf5Lock.
namespace shardwave {

/// For the sources of a virtual array, and for external storage.
void require_outside_data(const Hdf5Object& array);

/// For each external link on the way to `key`.
void require_link_targets(hid_t file, const std::string& path, const std::string& key);

}  // namespace shardwave
