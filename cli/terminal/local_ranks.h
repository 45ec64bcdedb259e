#pragma once

#include <string>
#include <vector>

#include "shardwave/cli/terminal/arguments.h"
#include "shardwave/loaders/options/ranks.h"

namespace shardwave::cli {

/// What a command shares with the program around it.
struct Invocation {
  /// argv, with which --nproc starts the ranks.
  std::vector<std::string> command_line;
  int exit_status = 0;
};

/// --nproc.
struct LocalRanks {
  int count = 1;

  void declare(Arguments& arguments);
  /// Whether this process is to start them, with its own arguments. Throws UsageError under another launcher.
  bool must_launch(const Ranks& ranks) const;
};

}  // namespace shardwave::cli
