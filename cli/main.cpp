#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string>
#include <vector>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/terminal/console.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/core/threads.h"
#include "shardwave/dataio/versions.h"

namespace shardwave::cli {
namespace {

constexpr std::array kDataCommands{prepare_command, stage_command,  cache_command,     index_command,
                                   inspect_command, verify_command, show_command,      explain_command,
                                   report_command,  bench_command,  completion_command};

struct TrainerCommand {
  const char* name;
  const char* summary;
};

/// Another executable parses and runs these.
constexpr std::array<TrainerCommand, 5> kTrainerCommands{{
    {"train", "Train a recipe, or resume its run"},
    {"eval", "Score a trained model on held-out data"},
    {"sample", "Make sounds with a trained model"},
    {"encode", "Add a codec's latents or codes, or semantic tokens, to a dataset"},
    {"export", "Write a run's weights as one safetensors file"},
}};

void print_overview() {
  fmt::print("Data pipeline, sharding toolkit and trainer for audio models.\n\n");
  fmt::print("Usage: shardwave COMMAND [ARGUMENTS]\n\nCommands:\n");
  for (const auto make : kDataCommands)
    fmt::print("  {:<12}{}\n", make()->help().name, make()->help().summary);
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

void dispatch(std::vector<std::string> words) {
  if (words.empty()) throw UsageError({}, "no command was given", "see `shardwave --help`");
  if (words.size() > 1 && words[0] == "help" && !words[1].starts_with('-')) words = {words[1], "--help"};
  const std::string& name = words.front();
  if (name == "--help" || name == "-h" || name == "help") {
    print_overview();
    return;
  }
  if (name == "--version") {
    print_version(std::ranges::count(words, "--json") > 0);
    return;
  }
  if (name == kListWords) {
    for (const auto make : kDataCommands) print_line(make()->help().name);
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
  for (const auto make : kDataCommands) {
    const std::unique_ptr<Command> command = make();
    if (known.emplace_back(command->help().name) != name) continue;
    require_tbb_workers(available_cpus() - 1);
    run_command(*command, {words.begin() + 1, words.end()});
    return;
  }
  throw UsageError({}, fmt::format("unknown command '{}'", name), suggest(name, known));
}

}  // namespace
}  // namespace shardwave::cli

int main(int argc, char** argv) {
  return shardwave::cli::run_guarded([&] {
    shardwave::spell_options(shardwave::as_flag);
    shardwave::cli::dispatch({argv + 1, argv + argc});
    return 0;
  });
}
