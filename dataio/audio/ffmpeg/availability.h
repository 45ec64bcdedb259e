#pragma once

namespace shardwave {

class ByteSource;

/// Whether this build has FFmpeg and its libraries can be loaded. The first call loads them.
bool ffmpeg_is_usable();

/// Whether FFmpeg knows the container, without decoding all of it. Throws DataError if it does but finds no
/// audio stream, or if the file needs FFmpeg and there is none.
bool ffmpeg_finds_audio(const ByteSource& source);

}  // namespace shardwave
