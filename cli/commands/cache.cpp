#include <fmt/core.h>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/terminal/console.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/sharder/cache/cache_folder.h"

namespace shardwave::cli {
namespace {

class Cache : public Command {
 public:
  Help help() const override {
    return {"cache", "Show what a node cache holds, or empty it", "shardwave cache status /scratch/cache"};
  }

  void declare(Arguments& arguments) override {
    arguments.value("ACTION", "", "status or clear", action_, {.choices = {"status", "clear"}});
    arguments.value("DIR", "", "The loaders' cache_dir", folder_);
  }

  void run(bool as_json) override {
    if (action_ == "status") {
      print_status(as_json);
    } else {
      const std::uint64_t bytes = clear_cache(folder_);
      print_line(as_json ? to_text({{"freed_bytes", bytes}})
                         : fmt::format("{}: freed {}", folder_, human_bytes(bytes)));
    }
  }

 private:
  void print_status(bool as_json) const {
    const CacheStatus status = cache_status(folder_);
    if (as_json) {
      print_line(to_text({{"bytes", status.bytes},
                          {"free_bytes", status.free_bytes},
                          {"in_use", status.in_use},
                          {"limit_bytes", status.limit_bytes ? Json(*status.limit_bytes) : Json()}}));
      return;
    }
    const std::string limit =
        status.limit_bytes ? "a limit of " + human_bytes(*status.limit_bytes) : "no limit";
    print_line(fmt::format("{}: holds {}, with {} free on its disk", folder_, human_bytes(status.bytes),
                           human_bytes(status.free_bytes)));
    print_line(status.in_use ? "In use, with " + limit : "Not in use");
  }

  std::string action_;
  std::string folder_;
};

}  // namespace

std::unique_ptr<Command> cache_command() { return std::make_unique<Cache>(); }

}  // namespace shardwave::cli
