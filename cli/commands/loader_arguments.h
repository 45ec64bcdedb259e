#pragma once

#include "shardwave/cli/terminal/arguments.h"
#include "shardwave/dataio/core/json.h"

namespace shardwave::cli {

/// Flags for the loader's usual options, and --set for all. Those that are given go into `options`, as
/// loader_options_from() takes them.
void declare_loader_options(Arguments& arguments, Json& options);

/// Throws UsageError if a flag and --set both give it.
void set_loader_option(Json& options, const std::string& name, Json value);

/// A flag such as --batch-size, for the option batch_size.
template <class Number>
void declare_loader_number(Arguments& arguments, const std::string& flag, const std::string& placeholder,
                           const std::string& help, Json& options) {
  std::string name = flag.substr(2);
  std::ranges::replace(name, '-', '_');
  arguments.add(flag, placeholder, help, [flag, name, &options](const std::string& text) {
    Number number{};
    Arguments::parse(flag, text, number);
    set_loader_option(options, name, number);
  });
}

}  // namespace shardwave::cli
