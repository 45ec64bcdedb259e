#include "shardwave/sharder/prepare/prepare.h"

#include <fmt/core.h>
#include <tbb/global_control.h>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/terminal/common_arguments.h"
#include "shardwave/cli/terminal/task_argument.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/core/threads.h"

namespace shardwave::cli {
namespace {

class Prepare : public Command {
 public:
  Help help() const override {
    return {"prepare", "Pack a source into checksummed shards",
            "shardwave prepare songs/ data/songs --sample-rate 48000 --channels 2 --val-fraction 0.01"};
  }

  void declare(Arguments& arguments) override {
    source_.declare(arguments, "all");
    arguments.value("OUT", "", "A new or empty folder", out_);
    arguments.add(options_of(options_));
    declare_task(arguments, task_, "as in the SLURM array");
    arguments.value("--threads", "N", "Use at most so many (default: all CPUs)", threads_, {.least = 1});
  }

  void run(bool as_json) override {
    const tbb::global_control limit(tbb::global_control::max_allowed_parallelism,
                                    static_cast<std::size_t>(std::min(threads_, available_cpus())));
    options_.task = task_ ? *task_ : task_from_environment();
    options_.source = source_.options;
    options_.split = source_.split;
    const PrepareResult result = prepare(source_.path, out_, options_);
    print_result(as_json, json_of(result), [&] { print_text(result); });
  }

 private:
  Json json_of(const PrepareResult& result) const {
    Json json{{"out", out_},
              {"was_up_to_date", result.was_up_to_date},
              {"unfinished_parts", result.unfinished_parts},
              {"rejected", result.rejected},
              {"clipped_samples", result.clipped_samples}};
    for (const PreparedSplit& split : result.splits) {
      json["splits"][split.name] = {{"rows", split.rows}, {"seconds", split.seconds}, {"bytes", split.bytes}};
    }
    return json;
  }

  void print_text(const PrepareResult& result) const {
    if (result.unfinished_parts > 0) {
      print_line(task_done_line(options_.task, out_, result.unfinished_parts));
      return;
    }
    print_line(result.was_up_to_date ? fmt::format("{} is up to date", out_)
                                     : fmt::format("Prepared {}", out_));
    for (const PreparedSplit& split : result.splits) {
      print_line(fmt::format("  {}: {}, {}{}", split.name, counted(split.rows, "row"),
                             split.seconds > 0 ? human_seconds(split.seconds) + ", " : "",
                             human_bytes(split.bytes)));
    }
    for (const auto& [reason, rows] : result.rejected) {
      print_line(fmt::format("  left out: {} {}{}", rows, reason,
                             reason == "filtered" ? "" : ", listed in rejected*.jsonl"));
    }
    if (result.clipped_samples > 0) {
      print_line(fmt::format("  clipped: {}, which a new dataset with --encoding auto would keep",
                             counted(result.clipped_samples, "sample")));
    }
  }

  SourceArguments source_;
  std::string out_;
  PrepareOptions options_;
  std::optional<Share> task_;
  int threads_ = available_cpus();
};

}  // namespace

std::unique_ptr<Command> prepare_command() { return std::make_unique<Prepare>(); }

}  // namespace shardwave::cli
