#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace shardwave {

/// Where publishers put the audio of a table, whose path is absolute: beside it, or in a folder such as
/// "audio/train" or "clips" there. For a table in a folder such as "meta", also beside that folder.
std::vector<std::filesystem::path> audio_folders_near(const std::filesystem::path& table);

/// Whether the innermost of `folders` that is named after a split has another one than the file name `table`.
/// Splits often number their files alike, so those of "train/" are no guess for test.csv.
bool is_for_another_split(std::string_view folders, const std::string& table);

}  // namespace shardwave
