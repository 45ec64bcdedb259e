#include "shardwave/cli/commands/verify_arguments.h"

#include <fmt/core.h>

#include "shardwave/dataio/core/error.h"

namespace shardwave::cli {

void declare_checks(Arguments& arguments, VerifyOptions& options) {
  arguments.flag("--deep", "Also decode everything, and compare rows with each other", options.deep);
  arguments.add_repeatable("--codebook-size", "COLUMN=N", "With --deep: its tokens must be from 0 to N-1",
                           [&options](const std::string& given) {
                             const std::size_t sign = given.rfind('=');
                             if (sign == std::string::npos)
                               throw UsageError({}, fmt::format("--codebook-size cannot be '{}'", given),
                                                "write it like codec=2048");
                             Arguments::parse("--codebook-size", given.substr(sign + 1),
                                              options.codebook_sizes[given.substr(0, sign)]);
                           });
  arguments.add_repeatable("--against", "SRC", "With --deep: a held-out source whose rows must not be here",
                           [&options](const std::string& source) { options.against.push_back(source); });
  arguments.add_repeatable("--ignore", "KIND,KIND", "Pass over these kinds of fault, such as duplicate",
                           [&options](const std::string& kinds) {
                             std::vector<std::string> names;
                             Arguments::parse("--ignore", kinds, names);
                             for (const std::string& kind : names)
                               options.ignore.insert(parse_fault_kind(kind));
                           });
}

}  // namespace shardwave::cli
