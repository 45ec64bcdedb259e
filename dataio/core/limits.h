#pragma once

#include <cstdint>

// Input beyond these is refused. docs/datasets.md lists them for users.
namespace shardwave {

/// One line of a manifest, and the whole of a description or config file.
inline constexpr std::uint64_t kMaxLineBytes = std::uint64_t{64} << 20U;
inline constexpr int kMaxNesting = 128;
inline constexpr std::uint64_t kMaxFields = 4096;
/// Gzipped text may grow to the larger of this size and this many times its own.
inline constexpr std::uint64_t kFreeInflatedBytes = std::uint64_t{256} << 20U;
inline constexpr std::uint64_t kMaxInflation = 500;
/// One decoded array, crop or batch.
inline constexpr std::uint64_t kMaxArrayBytes = std::uint64_t{16} << 30U;
inline constexpr int kMaxChannels = 1024;
inline constexpr int kMaxSampleRateHz = 10'000'000;
/// One packet of compressed audio, or of cover art among them.
inline constexpr std::uint64_t kMaxAudioPacketBytes = std::uint64_t{64} << 20U;
/// Larger samples are damage: the bound is above even float files scaled like 32-bit integers.
inline constexpr float kMaxSampleMagnitude = 1e10F;

// Files of arrays and tars.
inline constexpr std::uint64_t kMaxArrayAxes = 64;
/// A tensor made by expand() is larger than its stored values, but only so far.
inline constexpr std::uint64_t kMaxRepeatedBytes = std::uint64_t{256} << 20U;
/// The header of a .npy file, and a long name or pax header in a tar.
inline constexpr std::uint64_t kMaxFileHeaderBytes = std::uint64_t{1} << 20U;
inline constexpr std::uint64_t kMaxZipDirectoryBytes = std::uint64_t{64} << 20U;
inline constexpr std::uint64_t kMaxPickleBytes = std::uint64_t{64} << 20U;
/// A tensor takes about 45.
inline constexpr std::uint64_t kMaxPickleInstructions = 4'000'000;
/// The names that one pattern of tars stands for.
inline constexpr std::uint64_t kMaxTars = 1'000'000;

}  // namespace shardwave
