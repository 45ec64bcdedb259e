#include "shardwave/sharder/prepare.h"

#include <fmt/core.h>
#include <tbb/global_control.h>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/commands/common_arguments.h"
#include "shardwave/cli/human.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/threads.h"

namespace shardwave::cli {
namespace {

class Prepare : public Command {
 public:
  Help help() const override {
    return {"prepare", "Pack audio into checksummed shards",
            "shardwave prepare songs/ data/songs --sample-rate 48000 --channels 2 --val-fraction 0.01"};
  }

  void declare(Arguments& arguments) override {
    source_.declare(arguments, "all");
    arguments.text("OUT", "", "A new or empty folder", out_);
    declare_audio_target(arguments, options_.audio);
    arguments.number("--val-fraction", "F", "The share of recordings that go to the split 'val'",
                     options_.val_fraction);
    arguments.add("--encoding", "KIND", "pcm16 (default) or float32",
                  [this](const std::string& name) { options_.encoding = parse_pcm_encoding(name); });
    arguments.number("--shard-bytes", "N", "Start a new shard after so many bytes (default: 1 GiB)",
                     options_.shard_bytes);
    arguments.add("--on-bad-row", "ACTION", "fail (default) or skip", [this](const std::string& action) {
      if (action != "fail" && action != "skip") {
        throw UsageError({}, fmt::format("--on-bad-row cannot be '{}'", action), "choose from fail, skip");
      }
      options_.skip_bad_rows = action == "skip";
    });
    arguments.number("--threads", "N", "Use at most so many (default: all CPUs)", threads_);
  }

  void run(bool as_json) override {
    if (threads_ < 1)
      throw UsageError({}, fmt::format("--threads cannot be {}", threads_), "choose 1 or more");
    const tbb::global_control limit(tbb::global_control::max_allowed_parallelism,
                                    static_cast<std::size_t>(std::min(threads_, available_cpus())));
    options_.source = source_.options;
    options_.split = source_.split;
    const PrepareResult result = prepare(source_.path, out_, options_);
    if (as_json) {
      print_json(result);
    } else {
      print_text(result);
    }
  }

 private:
  void print_json(const PrepareResult& result) const {
    Json json{{"out", out_},
              {"was_up_to_date", result.was_up_to_date},
              {"skipped_rows", result.skipped_rows},
              {"clipped_samples", result.clipped_samples}};
    for (const PreparedSplit& split : result.splits) {
      json["splits"][split.name] = {{"rows", split.rows}, {"seconds", split.seconds}, {"bytes", split.bytes}};
    }
    print_line(to_text(json));
  }

  void print_text(const PrepareResult& result) const {
    print_line(result.was_up_to_date ? fmt::format("{} is up to date", out_)
                                     : fmt::format("Prepared {}", out_));
    for (const PreparedSplit& split : result.splits) {
      print_line(fmt::format("  {}: {}, {}, {}", split.name, counted(split.rows, "row"),
                             human_seconds(split.seconds), human_bytes(split.bytes)));
    }
    if (result.skipped_rows > 0)
      print_line(fmt::format("  skipped: {}", counted(result.skipped_rows, "bad row")));
    if (result.clipped_samples > 0) {
      print_line(fmt::format("  clipped: {}, which --encoding float32 would keep",
                             counted(result.clipped_samples, "sample")));
    }
  }

  SourceArguments source_;
  std::string out_;
  PrepareOptions options_;
  int threads_ = available_cpus();
};

}  // namespace

std::unique_ptr<Command> prepare_command() { return std::make_unique<Prepare>(); }

}  // namespace shardwave::cli
