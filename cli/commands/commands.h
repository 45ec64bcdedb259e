#pragma once

#include <memory>
#include <string>
#include <vector>

#include "shardwave/cli/terminal/arguments.h"

namespace shardwave::cli {

std::unique_ptr<Command> prepare_command();
std::unique_ptr<Command> stage_command();
std::unique_ptr<Command> cache_command();
std::unique_ptr<Command> index_command();
std::unique_ptr<Command> inspect_command();
std::unique_ptr<Command> verify_command();
std::unique_ptr<Command> show_command();
std::unique_ptr<Command> report_command();
std::unique_ptr<Command> completion_command();
std::unique_ptr<Command> explain_command();
std::unique_ptr<Command> bench_command();

/// Becomes the executable that holds LibTorch, which parses `words` itself. They start with the command's
/// name.
[[noreturn]] void hand_over_to_trainer(std::vector<std::string> words);

}  // namespace shardwave::cli
