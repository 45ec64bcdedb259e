#pragma once

#include <cstdint>
#include <filesystem>

namespace shardwave {

/// Reads the Chrome trace trace.json in `folder`, and writes operators-by-time.txt beside it; if the trace
/// has allocations, also operators-by-memory.txt and the snapshots in memory.json. A table has at most so
/// many `rows`.
void write_profile_tables(const std::filesystem::path& folder, std::int64_t rows);

}  // namespace shardwave
