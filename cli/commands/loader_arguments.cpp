#include "shardwave/cli/commands/loader_arguments.h"

#include <fmt/core.h>

#include "shardwave/cli/terminal/common_arguments.h"

namespace shardwave::cli {

void set_loader_option(Json& options, const std::string& name, Json value) {
  if (options.contains(name)) throw UsageError({}, fmt::format("{} is given twice", name), "leave one out");
  options[name] = std::move(value);
}

void declare_loader_options(Arguments& arguments, Json& options) {
  arguments.add("--columns", "A,B", "Only these columns", [&](const std::string& names) {
    set_loader_option(options, "columns", comma_separated(names));
  });
  declare_loader_number<double>(arguments, "--seconds", "S", "Length of each crop", options);
  declare_loader_number<int>(arguments, "--sample-rate", "HZ", "Resample to this rate", options);
  declare_loader_number<int>(arguments, "--channels", "N", "Mix to so many channels", options);
  arguments.add("--resampler", "KIND", "auto (default) or libsamplerate",
                [&](const std::string& name) { set_loader_option(options, "resampler", name); });
  declare_loader_number<int>(arguments, "--crops-per-row", "N",
                             "Take so many from a row while it is at hand (default: 1)", options);
  arguments.add_repeatable("--where", "CONDITION", "Keep rows that meet it, like lang=en",
                           [&](const std::string& condition) { options["where"].push_back(condition); });
  arguments.add("--exclude", "FILE", "Leave out the rows in this list",
                [&](const std::string& file) { set_loader_option(options, "exclude", file); });
  arguments.add_repeatable(
      "--set", "NAME=VALUE", "Any other option of the loader, like batch_seconds=200 or gain_db=[-6,6]",
      [&](const std::string& given) {
        const std::size_t sign = given.find('=');
        if (sign == std::string::npos)
          throw UsageError({}, fmt::format("--set cannot be '{}'", given), "write it like shuffle=uniform");
        const std::string name = given.substr(0, sign);
        const std::string text = given.substr(sign + 1);
        if (name == "split" || name == "root" || name == "where")
          throw UsageError({}, fmt::format("--set does not take '{}'", name), fmt::format("pass --{}", name));
        try {
          set_loader_option(options, name, parse_json(text, "--set"));
        } catch (const DataError&) {
          set_loader_option(options, name, text);
        }
      });
}

}  // namespace shardwave::cli
