#pragma once

#include "shardwave/dataio/formats/hdf5/hdf5_object.h"

namespace shardwave {

/// A guess at what an array of any type holds, from its first row. It needs an Hdf5Lock.
ArrayContents glance_at_array(const Hdf5Object& array);

}  // namespace shardwave
