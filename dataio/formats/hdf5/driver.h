#pragma once

#include <optional>
#include <string>

#include "shardwave/dataio/formats/hdf5/hdf5_array.h"
#include "shardwave/dataio/formats/hdf5/library.h"

namespace shardwave {

// These need an Hdf5Lock.

/// The library's macro for it calls functions.
inline constexpr unsigned kHdf5ReadOnly = 0;

/// File access properties under which libhdf5 reads through a ByteSource. It then takes no file lock, which
/// many shared file systems lack, and has no file position that a fork could share.
hid_t byte_source_access();

/// A file that the library has looked for in vain since the last call, or nothing. It keeps quiet about the
/// sources of a virtual array.
std::string take_unopened_file();

/// Where the chunk that starts at `corner` lies. Empty if it was never written, or cannot be found.
///
/// The library's own call for this walks all chunks each time, which for a million of them takes hours. So
/// this asks it to read the chunk, and notes the range that it wants instead of reading it.
std::optional<ChunkPlace> locate_chunk(hid_t dataset, const hsize_t* corner);

}  // namespace shardwave
