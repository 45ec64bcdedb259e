#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/sharder/output_guard.h"

namespace shardwave {

class TrainedModel;

/// What a codec is to turn into WAV files: one audio file, or rows of a column.
struct DecodeJob {
  std::optional<std::string> input;
  std::optional<std::string> source;
  OpenOptions open;
  /// Audio is reconstructed, floats are taken for latents, and whole numbers for codes.
  std::string column = "audio";
  /// Of a column of codes, only the first so many are decoded.
  std::optional<std::int64_t> codebooks;
  std::uint64_t first_row = 0;
  /// Fewer, if the dataset ends.
  std::uint64_t rows = 1;
  /// A folder, or for one sound a .wav file.
  std::filesystem::path out;
  /// The codec and the data are added to it.
  OutputGuard guard;
};

/// Whether `path` is for TrainedCodec alone: a file from PyTorch or a pretrained codec, which has no config
/// for a TrainedModel.
bool is_published_codec(const std::filesystem::path& path);

/// Return the files that they wrote.
std::vector<std::filesystem::path> decode_to_wav(const TrainedModel& codec, const DecodeJob& job);
std::vector<std::filesystem::path> decode_to_wav(const std::filesystem::path& codec, const DecodeJob& job);

}  // namespace shardwave
