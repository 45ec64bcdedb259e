#include <fmt/core.h>

#include <array>
#include <string>
#include <vector>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/console.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave::cli {
namespace {

constexpr std::array kDataCommands{prepare_command, stage_command, cache_command, index_command,
                                   inspect_command, show_command,  bench_command};

void print_overview() {
  fmt::print("Data pipeline, sharding toolkit and trainer for audio models.\n\n");
  fmt::print("Usage: shardwave COMMAND [ARGUMENTS]\n\nCommands:\n");
  for (const auto make : kDataCommands)
    fmt::print("  {:<10}{}\n", make()->help().name, make()->help().summary);
  fmt::print("  {:<10}{}\n", "train", "Train a recipe, or resume its run");
  fmt::print("\n`shardwave COMMAND --help` lists its options. Example:\n  shardwave inspect songs/\n");
}

void dispatch(const std::vector<std::string>& words) {
  if (words.empty()) throw UsageError({}, "no command was given", "see `shardwave --help`");
  const std::string& name = words.front();
  if (name == "--help" || name == "-h" || name == "help") {
    print_overview();
    return;
  }
  if (name == "--version") {
    print_line("shardwave " SHARDWAVE_VERSION);
    return;
  }
  if (name == "train") hand_over_to_trainer(words);
  std::vector<std::string> known{"train"};
  for (const auto make : kDataCommands) {
    const std::unique_ptr<Command> command = make();
    if (known.emplace_back(command->help().name) != name) continue;
    run_command(*command, {words.begin() + 1, words.end()});
    return;
  }
  throw UsageError({}, fmt::format("unknown command '{}'", name), suggest(name, known));
}

}  // namespace
}  // namespace shardwave::cli

int main(int argc, char** argv) {
  return shardwave::cli::run_guarded([&] {
    shardwave::cli::dispatch({argv + 1, argv + argc});
    return 0;
  });
}
