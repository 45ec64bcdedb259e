#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/file.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave::cli {

void hand_over_to_trainer(std::vector<std::string> words) {
  // The command that pip installs says where it has found the trainer's.
  std::string trainer = text_from_environment("SHARDWAVE_TRAINER");
  if (trainer.empty())
    trainer = std::filesystem::read_symlink("/proc/self/exe").replace_filename("shardwave-train");
  if (!stamp_of(trainer)) {
    throw UsageError({}, "this build has no trainer",
                     "install the wheel shardwave_train, or run scripts/setup without --data-only");
  }
  std::vector<char*> arguments{trainer.data()};
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  ::execv(trainer.c_str(), arguments.data());
  throw_system_error(trainer, "run", errno);
}

}  // namespace shardwave::cli
