#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string>
#include <vector>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/encode/encode_command.h"
#include "shardwave/cli/terminal/console.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/core/threads.h"
#include "shardwave/dataio/versions.h"
#include "shardwave/sharder/launchers/launcher.h"

namespace shardwave::cli {
namespace {

constexpr std::array kDataCommands{prepare_command, stage_command,  cache_command,     index_command,
                                   inspect_command, verify_command, show_command,      explain_command,
                                   report_command,  bench_command,  completion_command};

std::vector<std::unique_ptr<Command>> data_commands(Invocation& invocation) {
  std::vector<std::unique_ptr<Command>> commands;
  commands.reserve(kDataCommands.size() + 1);
  for (const auto make : kDataCommands) commands.push_back(make());
  const auto hand_over = [&words = invocation.command_line] {
    hand_over_to_trainer({words.begin() + 1, words.end()});
  };
  commands.push_back(encode_command(
      invocation, {.on_own_codec = hand_over, .encode = std::bind_front(encode_with, nullptr)}));
  return commands;
}

struct TrainerCommand {
  const char* name;
  const char* summary;
};

/// Another executable parses and runs these.
constexpr std::array<TrainerCommand, 4> kTrainerCommands{{
    {"train", "Train a recipe, or resume its run"},
    {"eval", "Score a trained model on held-out data"},
    {"sample", "Make sounds with a trained model"},
    {"export", "Write a run's weights as one safetensors file"},
}};

void print_overview(const std::vector<std::unique_ptr<Command>>& commands) {
  fmt::print("Data pipeline, sharding toolkit and trainer for audio models.\n\n");
  fmt::print("Usage: shardwave COMMAND [ARGUMENTS]\n\nCommands:\n");
  for (const auto& command : commands)
    fmt::print("  {:<12}{}\n", command->help().name, command->help().summary);
  for (const auto& [name, summary] : kTrainerCommands) fmt::print("  {:<12}{}\n", name, summary);
  fmt::print(
      "\n`shardwave COMMAND --help` lists its options, and `shardwave --version` the libraries."
      "\n\nExample:\n  shardwave inspect songs/\n");
}

void print_version(bool as_json) {
  Json versions{{"version", SHARDWAVE_VERSION}, {"simd", simd_in_use()}};
  for (const LibraryVersion& library : library_versions())
    versions["libraries"][library.name] = library.version;
  if (as_json) {
    print_line(to_text(versions));
    return;
  }
  print_line("shardwave " SHARDWAVE_VERSION);
  print_line(fmt::format("  {:<15}{}", "SIMD", simd_in_use()));
  for (const auto& [name, version] : versions["libraries"].items())
    print_line(fmt::format("  {:<15}{}", name, version.get<std::string>()));
}

void dispatch(Invocation& invocation) {
  const std::vector<std::unique_ptr<Command>> commands = data_commands(invocation);
  std::vector<std::string> words(invocation.command_line.begin() + 1, invocation.command_line.end());
  if (words.empty()) throw UsageError({}, "no command was given", "see `shardwave --help`");
  if (words.size() > 1 && words[0] == "help" && !words[1].starts_with('-')) words = {words[1], "--help"};
  const std::string& name = words.front();
  if (name == "--help" || name == "-h" || name == "help") {
    print_overview(commands);
    return;
  }
  if (name == "--version") {
    print_version(std::ranges::count(words, "--json") > 0);
    return;
  }
  if (name == kListWords) {
    for (const auto& command : commands) print_line(command->help().name);
    for (const TrainerCommand& command : kTrainerCommands) print_line(command.name);
    for (const char* word : {"--help", "--version"}) print_line(word);
    return;
  }
  std::vector<std::string> known;
  for (const TrainerCommand& command : kTrainerCommands) {
    if (known.emplace_back(command.name) == name) hand_over_to_trainer(words);
  }
  // A parent may have left it ignored, and `| head` would then end in an error message.
  std::signal(SIGPIPE, SIG_DFL);
  for (const auto& command : commands) {
    if (known.emplace_back(command->help().name) != name) continue;
    require_tbb_workers(available_cpus() - 1);
    const auto run = [&] { run_command(*command, {words.begin() + 1, words.end()}); };
    if (name != "encode") {
      run();
    } else if (const int status = run_as_rank(run); status != 0) {
      invocation.exit_status = status;
    }
    return;
  }
  throw UsageError({}, fmt::format("unknown command '{}'", name), suggest(name, known));
}

}  // namespace
}  // namespace shardwave::cli

int main(int argc, char** argv) {
  return shardwave::cli::run_guarded([&] {
    shardwave::spell_options(shardwave::as_flag);
    shardwave::cli::Invocation invocation{.command_line = {argv, argv + argc}};
    shardwave::cli::dispatch(invocation);
    return invocation.exit_status;
  });
}
