#pragma once

#include <vector>

#include "shardwave/dataio/arrays/array_file.h"
#include "shardwave/dataio/arrays/zip.h"

// The two containers that torch.save writes. ArrayFile is their public face.
namespace shardwave {

bool is_torch_zip(const std::vector<ZipMember>& members);
ArrayListing list_torch_zip(const ByteSource& file, const std::vector<ZipMember>& members);

/// The format before PyTorch 1.6: five pickles, then the storages.
ArrayListing list_legacy_torch(const ByteSource& file);

}  // namespace shardwave
