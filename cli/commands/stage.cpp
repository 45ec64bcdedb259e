#include "shardwave/sharder/stage/stage.h"

#include <fmt/core.h>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/terminal/common_arguments.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/core/json.h"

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
    arguments.text("DIR", "", "A folder on this node's disk", folder_);
    arguments.number("--nodes", "N", "How many share the data (default: as the launcher says, else 1)",
                     nodes_);
    arguments.number("--node-rank", "K", "Which of them this is, from 0", node_rank_);
    declare_columns(arguments, options_.columns);
    arguments.number("--shuffle,--shuffle-seed", "SEED", "Deal rows to the nodes at random, not in runs",
                     options_.shuffle_seed);
    arguments.flag("--replace", "Take DIR over from another node", options_.replace);
    arguments.number("--timeout,--timeout-seconds", "S",
                     "How long to wait for the rank that copies (default: 21600)", options_.timeout_s);
  }

  void run(bool as_json) override {
    if (nodes_ == 1 && !node_rank_) node_rank_ = 0;
    if (nodes_.has_value() != node_rank_.has_value()) {
      throw UsageError({}, "only one of --nodes and --node-rank is given",
                       "give both, or neither to take the launcher's");
    }
    if (nodes_ && node_rank_) options_.node = {*node_rank_, *nodes_};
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
  std::optional<int> nodes_;
  std::optional<int> node_rank_;
  StageOptions options_;
};

}  // namespace

std::unique_ptr<Command> stage_command() { return std::make_unique<Stage>(); }

}  // namespace shardwave::cli
