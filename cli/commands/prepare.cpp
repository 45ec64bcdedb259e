#include "shardwave/sharder/prepare/prepare.h"

#include <fmt/core.h>
#include <tbb/global_control.h>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/terminal/common_arguments.h"
#include "shardwave/cli/terminal/task_argument.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/core/json.h"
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
    arguments.text("OUT", "", "A new or empty folder", out_);
    declare_selection(arguments);
    declare_audio(arguments);
    declare_output(arguments);
  }

  void run(bool as_json) override {
    if (threads_ < 1)
      throw UsageError({}, fmt::format("--threads cannot be {}", threads_), "choose 1 or more");
    const tbb::global_control limit(tbb::global_control::max_allowed_parallelism,
                                    static_cast<std::size_t>(std::min(threads_, available_cpus())));
    options_.task = task_ ? *task_ : task_from_environment();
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
  void declare_selection(Arguments& arguments) {
    arguments.heading("Choosing rows and columns");
    declare_columns(arguments, options_.columns);
    arguments.add_repeatable("--where", "CONDITION", "Only rows that meet it, like lang=en or 'snr>=20'",
                             [this](const std::string& condition) { options_.where.push_back(condition); });
    arguments.text("--exclude", "FILE", "Leave out the rows that it lists, as `verify -o` writes them",
                   options_.exclude);
    arguments.number("--min-seconds", "S", "Only rows that last so long", options_.min_seconds);
    arguments.number("--max-seconds", "S", "Only rows that last no longer", options_.max_seconds);
    arguments.flag("--dedupe", "Drop rows whose samples equal an earlier row's", options_.dedupe);
    arguments.number("--drop-silence,--silence-db", "DB",
                     "Drop rows or segments that stay below this level, like -60", options_.silence_db);
    arguments.add("--on-bad-row", "ACTION", "fail (default) or skip", [this](const std::string& action) {
      if (action != "fail" && action != "skip") {
        throw UsageError({}, fmt::format("--on-bad-row cannot be '{}'", action), "choose from fail, skip");
      }
      options_.skip_bad_rows = action == "skip";
    });
  }

  void declare_audio(Arguments& arguments) {
    arguments.heading("Changing them");
    declare_audio_target(arguments, options_.audio);
    arguments.number("--segment-seconds", "S", "Cut each row into segments of this length",
                     options_.segment_seconds);
    arguments.flag("--keep-tail", "Keep a row's last segment although it is shorter", options_.keep_tail);
    arguments.add("--whole-columns", "A,B", "Transcripts that are meant to go whole with each segment",
                  [this](const std::string& names) { options_.whole_columns = comma_separated(names); });
    arguments.number("--peak,--peak-db", "DB", "Bring each row's peak to this level, like -1",
                     options_.peak_db);
    arguments.number("--loudness,--loudness-lufs", "LUFS",
                     "Bring each row to this EBU R128 loudness, like -23", options_.loudness_lufs);
  }

  void declare_output(Arguments& arguments) {
    arguments.heading("Writing them");
    arguments.add("--encoding", "KIND", "auto (default), pcm16, float32, flac, flac24, keep, hdf5 or memmap",
                  [this](const std::string& name) { options_.encoding = parse_encoding(name); });
    arguments.number("--val-fraction", "F", "The share of recordings that go to the split 'val'",
                     options_.val_fraction);
    arguments.text("--group-field", "NAME",
                   "Rows that agree in it go to one side (default: their file, or 'id')",
                   options_.group_field);
    arguments.number("--shuffle,--shuffle-seed", "SEED", "Write the rows in a random order",
                     options_.shuffle_seed);
    arguments.add(
        "--shard-bytes", "SIZE", "About so much in each shard (default: 16MiB to 1GiB, by the data's size)",
        [this](const std::string& size) { options_.shard_bytes = parse_bytes(size, "--shard-bytes"); });
    arguments.flag("--append", "Add the rows that OUT lacks, in new shards", options_.append);
    declare_task(arguments, task_, "as in the SLURM array");
    arguments.number("--threads", "N", "Use at most so many (default: all CPUs)", threads_);
  }

  void print_json(const PrepareResult& result) const {
    Json json{{"out", out_},
              {"was_up_to_date", result.was_up_to_date},
              {"unfinished_parts", result.unfinished_parts},
              {"rejected", result.rejected},
              {"clipped_samples", result.clipped_samples}};
    for (const PreparedSplit& split : result.splits) {
      json["splits"][split.name] = {{"rows", split.rows}, {"seconds", split.seconds}, {"bytes", split.bytes}};
    }
    print_line(to_text(json));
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
