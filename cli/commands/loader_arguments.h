#pragma once

#include "shardwave/cli/terminal/arguments.h"
#include "shardwave/loaders/options/loader_options.h"

namespace shardwave::cli {

/// A flag for each of the loader's options, and --set, which takes any of them.
class LoaderArguments {
 public:
  /// The command has a use of its own for the flags of `taken`.
  void declare(Arguments& arguments, std::initializer_list<std::string_view> taken = {});

  /// Only those that change a row's values, for a command that takes no batches.
  void declare_for_one_row(Arguments& arguments);

  /// As loader_options_from() takes them.
  Json given = Json::object();

 private:
  void declare_table(Arguments& arguments);
  void set(const std::string& setting);

  LoaderOptions options_;
  OptionTable table_;
};

/// Prints the further rows that a slot's transforms read, as `explain` has them.
void print_partners(const Json& partners);

}  // namespace shardwave::cli
