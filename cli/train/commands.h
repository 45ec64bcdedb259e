#pragma once

#include <memory>
#include <string>
#include <vector>

#include "shardwave/cli/terminal/local_ranks.h"
#include "shardwave/trainer/infer/trained_model.h"

namespace shardwave::cli {

std::unique_ptr<Command> train_command(Invocation& invocation);
std::unique_ptr<Command> eval_command(Invocation& invocation);
std::unique_ptr<Command> sample_command(Invocation& invocation);
std::unique_ptr<Command> trainer_encode_command(Invocation& invocation);
std::unique_ptr<Command> export_command(Invocation& invocation);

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
