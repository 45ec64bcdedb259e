#pragma once

namespace shardwave {

/// Named among LoaderOptions::number_fields, it gives int64 from the loader, not from the metas: the frames
/// of the whole row, in the first column that is cropped.
inline constexpr const char* kRowFramesField = "@row_frames";

}  // namespace shardwave
