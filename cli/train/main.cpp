#include <array>
#include <string>
#include <vector>

#include "shardwave/cli/terminal/console.h"
#include "shardwave/cli/train/commands.h"
#include "shardwave/cli/train/heap.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/sharder/launchers/launcher.h"
#include "shardwave/trainer/launch/abandon.h"

namespace shardwave::cli {
namespace {

constexpr std::array kCommands{train_command, eval_command, sample_command, trainer_encode_command,
                               export_command};

int dispatch(const std::vector<std::string>& words) {
  spell_options(as_flag);
  Invocation invocation{.command_line = words};
  for (const auto make : kCommands) {
    const std::unique_ptr<Command> command = make(invocation);
    if (words.size() < 2 || words[1] != command->help().name) continue;
    keep_freed_memory();
    const WhenAbandoned print([](const auto& fail) { run_guarded([&] { return run_as_rank(fail); }); });
    const int status = run_as_rank([&] { run_command(*command, {words.begin() + 2, words.end()}); });
    return status != 0 ? status : invocation.exit_status;
  }
  throw UsageError({}, "this program is a part of shardwave", "see `shardwave train --help`");
}

}  // namespace
}  // namespace shardwave::cli

int main(int argc, char** argv) {
  return shardwave::cli::run_guarded([&] { return shardwave::cli::dispatch({argv, argv + argc}); });
}
