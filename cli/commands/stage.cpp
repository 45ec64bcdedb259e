#include "shardwave/sharder/stage/stage.h"

#include <fmt/core.h>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/terminal/common_arguments.h"
#include "shardwave/dataio/core/human.h"

namespace shardwave::cli {
namespace {

class Stage : public Command {
 public:
  Help help() const override {
    return {"stage", "Copy one node's share of a source to its disk",
            "srun shardwave stage dataset.json /scratch/data"};
  }

  void declare(Arguments& arguments) override {
    source_.declare(arguments, "");
    arguments.value("DIR", "", "A folder on this node's disk", folder_);
    arguments.add(options_of(node_) + options_of(options_));
  }

  void run(bool as_json) override {
    options_.node = node_.share();
    options_.source = source_.options;
    const StageResult result = stage(source_.path, folder_, options_);
    if (as_json) {
      print_json(result);
      return;
    }
    print_line(fmt::format("{} {} the share of node {} of {}", folder_,
                           result.was_reused ? "already holds" : "now holds", result.node.index,
                           result.node.count));
    for (const StagedSplit& split : result.splits) {
      const std::string place =
          split.first_row ? fmt::format(", from row {} on", *split.first_row) : ", dealt at random";
      print_line(fmt::format("  {}: {} of {}{}", split.name, split.rows, counted(split.whole_rows, "row"),
                             split.rows == split.whole_rows ? "" : place));
    }
  }

 private:
  void print_json(const StageResult& result) const {
    Json json{{"dir", folder_},
              {"node_rank", result.node.index},
              {"nodes", result.node.count},
              {"was_reused", result.was_reused}};
    for (const StagedSplit& split : result.splits) {
      json["splits"][split.name] = {{"rows", split.rows},
                                    {"whole_rows", split.whole_rows},
                                    {"first_row", split.first_row ? Json(*split.first_row) : Json()}};
    }
    print_line(to_text(json));
  }

  SourceArguments source_;
  std::string folder_;
  NodeOptions node_;
  StageOptions options_;
};

}  // namespace

std::unique_ptr<Command> stage_command() { return std::make_unique<Stage>(); }

}  // namespace shardwave::cli
