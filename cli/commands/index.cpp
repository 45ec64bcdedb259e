#include <fmt/core.h>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/terminal/common_arguments.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/inspect/summary/summary.h"

namespace shardwave::cli {
namespace {

class BuildIndex : public Command {
 public:
  Help help() const override {
    return {"index", "Make the scan that first use would make, and check every file against it",
            "shardwave index train.jsonl --root /data/audio"};
  }

  void declare(Arguments& arguments) override { source_.declare(arguments, "all"); }

  void run(bool as_json) override {
    source_.options.recheck = true;
    const Json summary = summarise(source_.path, source_.split, source_.options);
    for (const Json& split : summary["splits"]) {
      const Json audio = split["columns"].value("audio", Json::object());
      if (split["rows"] > 0 && audio.value("unreadable_rows", Json()) == split["rows"]) {
        throw DataError({.file = source_.path}, "none of its audio can be read",
                        "name the audio's folder with --root, or do without audio by --path-field none");
      }
    }
    if (as_json) {
      print_line(to_text(summary));
      return;
    }
    for (const auto& [name, split] : summary["splits"].items()) {
      print_line(fmt::format("{}: {} indexed", name, counted(split["rows"], "row")));
    }
  }

 private:
  SourceArguments source_;
};

}  // namespace

std::unique_ptr<Command> index_command() { return std::make_unique<BuildIndex>(); }

}  // namespace shardwave::cli
