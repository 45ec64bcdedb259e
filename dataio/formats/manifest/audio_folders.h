#pragma once

#include <filesystem>
#include <vector>

namespace shardwave {

/// Where publishers put the audio of a table, whose path is absolute: beside it, or in a folder such as
/// "audio/train" or "clips" there. For a table in a folder such as "meta", also beside that folder.
std::vector<std::filesystem::path> audio_folders_near(const std::filesystem::path& table);

}  // namespace shardwave
