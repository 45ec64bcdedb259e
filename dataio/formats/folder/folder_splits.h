#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

// The splits that the names of folders stand for. docs/datasets.md has the rules.
namespace shardwave {

/// Names all files of a folder, whatever their splits.
inline constexpr std::string_view kAllSplits = "all";
/// The files that lie beside the folders of the splits.
inline constexpr std::string_view kUnassignedSplit = "unassigned";

/// For each split, the positions of its files.
using FolderSplits = std::map<std::string, std::vector<std::uint64_t>>;

/// `files` are relative paths in byte order. Empty unless they fall into several splits.
FolderSplits splits_by_folder(const std::vector<std::string>& files);

/// The fields in which a manifest may name its rows' splits, best first.
inline constexpr auto kSplitFields = std::to_array<const char*>(
    {"split", "data_split", "dataset_split", "split_name", "subset", "partition", "set"});

/// Like "train" or "train-clean-100".
bool names_a_training_split(std::string_view name);
/// Whether the names stand for two or more of training, validation, test and evaluation.
bool has_held_out_split(const std::vector<std::string>& names);

/// For shards, such as train-0001.tar. Empty unless every name tells a split, and they tell several.
FolderSplits splits_by_file_name(const std::vector<std::string>& files);

}  // namespace shardwave
