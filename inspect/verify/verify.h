#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/options/option.h"
#include "shardwave/inspect/verify/finding.h"

namespace shardwave {

/// docs/inspecting.md explains each.
struct VerifyOptions {
  /// How to open the source. Its `split` is not used.
  OpenOptions source;
  /// Unset: all splits.
  std::optional<std::string> split;
  bool deep = false;
  /// By column: tokens run from 0 to one less.
  std::map<std::string, std::int64_t> codebook_sizes;
  /// Other sources, such as a test set, whose rows must not be in this one.
  std::vector<std::string> against;
  std::set<FaultKind> ignore;
  /// How many findings of each kind the result holds. All are counted.
  std::uint64_t limit = 1000;
  /// Where to write the list of rows at fault. Empty: nowhere.
  std::filesystem::path list;

  /// Whether anything asks for other checks than the default ones.
  bool chooses_checks() const {
    return deep || !ignore.empty() || !against.empty() || !codebook_sizes.empty();
  }
};

/// Those that add checks.
OptionTable options_of(VerifyOptions& options);

struct VerifyResult {
  std::uint64_t rows = 0;
  std::uint64_t checksummed_bytes = 0;
  /// By kind, then by split and row.
  std::vector<Finding> findings;
  std::map<FaultKind, std::uint64_t> counts;
  /// The rows that the list names, or would.
  std::uint64_t listed_rows = 0;
  /// Integer columns that a deep check had no codebook size for.
  std::set<std::string> unchecked_tokens;
  /// Of audio files that are read all the same: one for each file, up to the limit, and how many there are.
  std::vector<Finding> blemishes;
  std::uint64_t blemished_files = 0;

  /// Of the data. Failed reads are among `findings` and `counts`, but not among these.
  std::uint64_t faults() const;
  std::uint64_t failed_reads() const;
};

/// Faults in the data are findings, and so are failed reads of rows. It throws if the source cannot be
/// recognised, if a read fails while it is opened, and for wrong options.
VerifyResult verify_source(const std::string& source, const VerifyOptions& options);

void to_json(Json& json, const VerifyResult& result);

}  // namespace shardwave
