#pragma once

#include <functional>
#include <memory>

#include "shardwave/cli/terminal/local_ranks.h"
#include "shardwave/sharder/encode/encode.h"

namespace shardwave::cli {

/// Both programs have the command, and only the trainer can run a codec of ours.
struct EncodeProgram {
  /// Called first if there is such a codec. It may replace this process.
  std::function<void()> on_own_codec = [] {};
  std::function<std::uint64_t(const std::string& source, const std::filesystem::path& out,
                              const EncodeOptions&)>
      encode;
};

std::unique_ptr<Command> encode_command(Invocation& invocation, EncodeProgram program);

}  // namespace shardwave::cli
