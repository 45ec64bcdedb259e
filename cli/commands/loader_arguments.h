#pragma once

#include "shardwave/cli/terminal/arguments.h"
#include "shardwave/loaders/options/loader_options.h"

namespace shardwave::cli {

/// A flag for each of the loader's options, and --set, which takes any of them.
class LoaderArguments {
 public:
  /// The command has a use of its own for the flags of `taken`.
  void declare(Arguments& arguments, std::initializer_list<std::string_view> taken = {});

  /// As loader_options_from() takes them.
  Json given = Json::object();

 private:
  void set(const std::string& setting);

  LoaderOptions options_;
  OptionTable table_;
};

}  // namespace shardwave::cli
