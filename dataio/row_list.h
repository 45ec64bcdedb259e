#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/dataset.h"

// A row list is a text file with a JSON value on each line: a row's number, or an object that starts as
// row_list_entry() makes it. Its other keys are for people.
namespace shardwave {

/// Marks a line about a row of a transform's own source, such as noise. Those who read a list pass over it.
inline constexpr const char* kPartnerSourceKey = "partner_source";

/// The "version", "split", "metas" (their identity) and "row" of a line. In a mixture, add "source".
Json row_list_entry(const Dataset& dataset, std::uint64_t row);

/// The rows that `file` lists for each of `datasets`, ascending and without repeats. Lines for other splits
/// are passed over. Throws DataError for a line that is malformed, or was made for other data. Those who read
/// one list for several splits set `needs_split`, since a bare number would then be ambiguous.
std::vector<std::vector<std::uint64_t>> read_row_list(const std::filesystem::path& file,
                                                      std::span<const Dataset> datasets,
                                                      bool needs_split = false);

/// The same, line by line: `visit` gets the position of the dataset that is meant, and the line as an object.
void for_each_listed_row(const std::filesystem::path& file, std::span<const Dataset> datasets,
                         bool needs_split, const std::function<void(std::size_t, const Json&)>& visit);

}  // namespace shardwave
