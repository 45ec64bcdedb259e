#pragma once

namespace shardwave {

/// Whether this build has FFmpeg and its libraries can be loaded. The first call loads them.
bool ffmpeg_is_usable();

}  // namespace shardwave
