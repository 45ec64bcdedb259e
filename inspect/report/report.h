#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "shardwave/inspect/statistics/statistics.h"
#include "shardwave/inspect/verify/verify.h"

// Each report is one HTML page that loads nothing and has no scripts.
namespace shardwave {

/// Stands near the start of every report.
inline constexpr const char* kReportSignature = R"(<meta name="generator" content="shardwave">)";

struct ReportOptions {
  /// Also says how to open the source, and which splits.
  VerifyOptions checks{.limit = 10};
  bool verifies = true;
  std::optional<StatisticsOptions> statistics;
  /// Rows to show of each split.
  std::uint64_t samples = 6;
};

struct DatasetReport {
  std::string html;
  /// Unset if nothing was verified.
  std::optional<std::uint64_t> faults;
};

DatasetReport report_on_dataset(const std::string& source, const ReportOptions& options);

/// Whether `train` made this folder.
bool holds_run(const std::filesystem::path& folder);
/// The run may be going on.
std::string report_on_run(const std::filesystem::path& folder, const Observer& observer);

}  // namespace shardwave
