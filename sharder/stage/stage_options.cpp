#include "shardwave/sharder/stage/stage.h"

namespace shardwave {

OptionTable options_of(StageOptions& options) {
  return {
      {options.columns, "columns", "Copy only these columns"},
      {options.shuffle_seed, "shuffle_seed",
       "Deal the rows to the nodes at random from this seed, and not in runs"},
      {options.replace, "replace", "Take the folder over from another node"},
      {options.timeout_seconds, "timeout_seconds", "How long to wait for the rank that copies", {0, 1e9}}};
}

OptionTable options_of(NodeOptions& options) {
  return {{options.nodes, "nodes", "How many nodes share the data. Default: the launcher's number"},
          {options.node_rank, "node_rank", "Which of them this is, counted from 0"}};
}

}  // namespace shardwave
