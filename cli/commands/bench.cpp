#include "shardwave/inspect/bench.h"

#include <fmt/core.h>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/commands/common_arguments.h"
#include "shardwave/cli/human.h"
#include "shardwave/dataio/core/json.h"

namespace shardwave::cli {
namespace {

class Bench : public Command {
 public:
  Help help() const override {
    return {"bench", "Measure how fast the loader delivers crops of audio",
            "shardwave bench songs/ --seconds 1 --sample-rate 48000 --channels 2"};
  }

  void declare(Arguments& arguments) override {
    source_.declare(arguments, "train");
    arguments.number("--seconds", "S", "Length of each crop (default: 1)", options_.seconds);
    declare_audio_target(arguments, target_);
    arguments.number("--batch-size", "N", "Crops in a batch (default: 16)", options_.batch_size);
    arguments.number("--threads", "N", "Threads that make batches (default: all CPUs)", options_.threads);
    arguments.text("--cache-dir", "DIR", "Read through a node cache in this folder", options_.cache_dir);
    arguments.number("--duration", "S", "How long to measure (default: 5)", duration_s_);
  }

  void run(bool as_json) override {
    options_.sample_rate = target_.sample_rate;
    options_.channels = target_.channels;
    options_.resampler = target_.resampler;
    const BenchResult result = bench(source_.open(), options_, duration_s_);
    const double cpu_ms_per_crop = 1000 * result.cpu_s / static_cast<double>(result.crops);
    if (as_json) {
      print_line(to_text({{"crops_per_second", result.crops_per_second()},
                          {"cpu_ms_per_crop", cpu_ms_per_crop},
                          {"first_batch_s", result.first_batch_s},
                          {"crops", result.crops},
                          {"wall_s", result.wall_s},
                          {"seconds", result.crop_s},
                          {"sample_rate", result.sample_rate_hz},
                          {"channels", result.channels},
                          {"simd", result.simd}}));
      return;
    }
    print_line(fmt::format("{:.0f} crops/s ({}, {} Hz, {}), {:.0f} times real time",
                           result.crops_per_second(), human_seconds(result.crop_s), result.sample_rate_hz,
                           counted(static_cast<std::uint64_t>(result.channels), "channel"),
                           result.crops_per_second() * result.crop_s));
    print_line(fmt::format("{:.3f} ms of CPU per crop on {:.1f} cores ({}); first batch after {:.0f} ms",
                           cpu_ms_per_crop, result.cpu_s / result.wall_s, result.simd,
                           1000 * result.first_batch_s));
  }

 private:
  SourceArguments source_;
  AudioTarget target_;
  LoaderOptions options_{.batch_size = 16, .rank = 0, .world_size = 1, .observer = console_observer()};
  double duration_s_ = 5;
};

}  // namespace

std::unique_ptr<Command> bench_command() { return std::make_unique<Bench>(); }

}  // namespace shardwave::cli
