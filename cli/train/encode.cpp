#include "shardwave/trainer/coding/encode.h"

#include "shardwave/cli/encode/encode_command.h"
#include "shardwave/cli/train/commands.h"
#include "shardwave/trainer/device/choice.h"

namespace shardwave::cli {

std::unique_ptr<Command> trainer_encode_command(Invocation& invocation) {
  const auto on_device = [](const std::string& source, const std::filesystem::path& out,
                            const EncodeOptions& options) {
    take_device(device_among(std::vector{"device=" + options.device}), ranks_from_any_launcher());
    return encode(source, out, options);
  };
  return encode_command(invocation, {.encode = on_device});
}

}  // namespace shardwave::cli
