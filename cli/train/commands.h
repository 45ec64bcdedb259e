#pragma once

#include <memory>
#include <string>
#include <vector>

#include "shardwave/cli/terminal/arguments.h"
#include "shardwave/loaders/options/ranks.h"
#include "shardwave/trainer/infer/trained_model.h"

namespace shardwave::cli {

/// What a command shares with the program around it.
struct Invocation {
  /// argv, with which --nproc starts the ranks.
  std::vector<std::string> command_line;
  int exit_status = 0;
};

std::unique_ptr<Command> train_command(Invocation& invocation);
std::unique_ptr<Command> eval_command(Invocation& invocation);
std::unique_ptr<Command> sample_command(Invocation& invocation);
std::unique_ptr<Command> encode_command(Invocation& invocation);
std::unique_ptr<Command> export_command(Invocation& invocation);

/// --nproc.
struct LocalRanks {
  int count = 1;

  void declare(Arguments& arguments);
  /// Whether this process is to start them, with its own arguments. Throws UsageError under another launcher.
  bool must_launch(const Ranks& ranks) const;
};

/// Finds and takes this rank's device. Only rank 0 warns.
DeviceKind take_device(DeviceKind wanted, const Ranks& ranks);

/// RUN, key=value and the choice of weights.
struct ModelArguments {
  std::string path;
  ModelOptions options;

  void declare(Arguments& arguments);
  /// On the CPU.
  TrainedModel open(const Ranks& ranks = {}) const;
  DeviceKind device() const;
};

const char* name_of(Weights weights);

/// `given`, or for a bare name such as "codec-tiny" that is no file, the config that comes with the trainer.
/// A path never stands for one of those, since the user may have meant a copy with changes. Throws UsageError
/// for an unknown name, and IoError for a missing file that has the name of one.
std::string config_file_for(const std::string& given);

}  // namespace shardwave::cli
