#pragma once

#include <optional>
#include <string>

#include "shardwave/cli/terminal/arguments.h"
#include "shardwave/cli/terminal/console.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/dataio/options/source_spec.h"
#include "shardwave/inspect/verify/verify.h"
#include "shardwave/sharder/output_guard.h"

namespace shardwave::cli {

/// SRC, and the options with which it is opened.
struct SourceArguments {
  std::string path;
  std::optional<std::string> split;
  OpenOptions options{.observer = console_observer()};

  /// `split_default` tells the user what happens without --split.
  /// Without a default, there is no --split.
  void declare(Arguments& arguments, const std::string& split_default);
  SourceSpec spec() const;
  Dataset open() const { return Dataset(path, spec().open); }
  void protect_in(OutputGuard& guard) const;
  /// Throws UsageError unless the folder of `file` exists, and OutputGuard lets a command on this source
  /// write it.
  void check_output(const std::filesystem::path& file, bool force, std::string_view signature = {}) const;
  /// A run folder opens as the samples in it, which is seldom meant.
  void warn_if_run() const;
};

void declare_force(Arguments& arguments, bool& force);
/// What `verify` and `report` check.
void declare_checks(Arguments& arguments, VerifyOptions& options);

}  // namespace shardwave::cli
