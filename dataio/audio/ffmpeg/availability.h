#pragma once

namespace shardwave {

class ByteSource;

/// Whether this build has FFmpeg and its libraries can be loaded. The first call loads them.
bool ffmpeg_is_usable();

/// Of the libavcodec that this was built with. Empty in a build without FFmpeg.
const char* ffmpeg_version();

/// Whether FFmpeg knows the container, without decoding all of it. Throws DataError if it does but finds no
/// audio stream, or if the file needs FFmpeg and there is none.
bool ffmpeg_finds_audio(const ByteSource& source);

}  // namespace shardwave
