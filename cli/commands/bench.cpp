#include "shardwave/inspect/bench.h"

#include <fmt/format.h>

#include <algorithm>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/commands/common_arguments.h"
#include "shardwave/cli/human.h"
#include "shardwave/dataio/core/json.h"

namespace shardwave::cli {
namespace {

class Bench : public Command {
 public:
  Help help() const override {
    return {"bench",
            "Measure how fast the loader delivers crops of audio, or how fast rows of arrays are read",
            "shardwave bench songs/ --seconds 1 --sample-rate 48000 --channels 2"};
  }

  void declare(Arguments& arguments) override {
    source_.declare(arguments, "train");
    arguments.number("--seconds", "S", "Length of each crop (default: 1)", seconds_);
    declare_audio_target(arguments, target_);
    arguments.number("--batch-size", "N", "Crops in a batch (default: 16)", batch_size_);
    arguments.number("--threads", "N", "Threads that read (default: all CPUs)", options_.threads);
    arguments.text("--cache-dir", "DIR", "Read through a node cache in this folder", options_.cache_dir);
    arguments.add(
        "--cache-limit", "SIZE", "Keep it below this size, like 500GB",
        [this](const std::string& size) { options_.cache_limit = parse_bytes(size, "--cache-limit"); });
    arguments.number("--crops-per-row", "N", "Take so many from a row while it is at hand (default: 1)",
                     options_.crops_per_row);
    arguments.number("--duration", "S", "How long to measure (default: 5)", duration_s_);
  }

  void run(bool as_json) override {
    const Dataset dataset = source_.open();
    const std::vector<std::string> names = dataset.column_names();
    const auto is_arrays = [&](const std::string& name) {
      return dynamic_cast<const ArrayColumn*>(&dataset.column(name)) != nullptr;
    };
    if (std::ranges::count(names, "audio") == 0 && std::ranges::any_of(names, is_arrays)) {
      time_rows(dataset, as_json);
    } else {
      time_crops(dataset, as_json);
    }
  }

 private:
  void time_rows(const Dataset& dataset, bool as_json) const {
    if (seconds_ || batch_size_ || options_.crops_per_row != 1 || target_.sample_rate || target_.channels ||
        target_.resampler != ResamplerKind::kAuto) {
      throw UsageError(
          {.file = dataset.source()}, "has no audio, so whole rows are read one by one",
          "leave out --seconds, --batch-size, --crops-per-row, --sample-rate, --channels and --resampler");
    }
    const RowBenchResult result = bench_rows(dataset,
                                             {.threads = options_.threads,
                                              .cache_dir = options_.cache_dir,
                                              .cache_limit = options_.cache_limit,
                                              .observer = options_.observer},
                                             duration_s_);
    const double rows_per_second = static_cast<double>(result.rows) / result.wall_s;
    const double bytes_per_second = static_cast<double>(result.bytes) / result.wall_s;
    const double cpu_ms_per_row = 1000 * result.cpu_s / static_cast<double>(result.rows);
    if (as_json) {
      print_line(to_text({{"rows_per_second", rows_per_second},
                          {"bytes_per_second", bytes_per_second},
                          {"cpu_ms_per_row", cpu_ms_per_row},
                          {"rows", result.rows},
                          {"wall_s", result.wall_s},
                          {"threads", result.threads},
                          {"columns", result.columns}}));
      return;
    }
    print_line(fmt::format("{:.0f} rows/s of {}, {}/s", rows_per_second, fmt::join(result.columns, ", "),
                           human_bytes(static_cast<std::uint64_t>(bytes_per_second))));
    print_line(fmt::format("{:.3f} ms of CPU per row on {}", cpu_ms_per_row,
                           counted(static_cast<std::uint64_t>(result.threads), "thread")));
  }

  void time_crops(const Dataset& dataset, bool as_json) {
    options_.seconds = seconds_.value_or(1);
    options_.columns = {"audio"};
    options_.batch_size = batch_size_.value_or(16);
    options_.sample_rate = target_.sample_rate;
    options_.channels = target_.channels;
    options_.resampler = target_.resampler;
    const BenchResult result = bench(dataset, options_, duration_s_);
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

  SourceArguments source_;
  std::optional<double> seconds_;
  std::optional<std::int64_t> batch_size_;
  AudioTarget target_;
  LoaderOptions options_{.rank = 0, .world_size = 1, .observer = console_observer()};
  double duration_s_ = 5;
};

}  // namespace

std::unique_ptr<Command> bench_command() { return std::make_unique<Bench>(); }

}  // namespace shardwave::cli
