#include "shardwave/inspect/bench/bench.h"

#include <fmt/format.h>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/commands/loader_arguments.h"
#include "shardwave/cli/terminal/common_arguments.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/inspect/bench/bottleneck.h"
#include "shardwave/inspect/bench/row_bench.h"
#include "shardwave/inspect/summary/wording.h"

namespace shardwave::cli {
namespace {

Json rates_of(double rows, double bytes, double wall_s, double cpu_s) {
  return {{"rows_per_second", rows / wall_s},
          {"bytes_per_second", bytes / wall_s},
          {"cpu_ms_per_row", 1000 * cpu_s / rows},
          {"rows", static_cast<std::uint64_t>(rows)},
          {"wall_s", wall_s}};
}

double share_of_all(double seconds, const LoaderTimings& timings) {
  const double sum =
      timings.fetch_s + timings.read_s + timings.decode_s + timings.augment_s + timings.convert_s;
  return sum > 0 ? seconds / sum : 0;
}

Json transform_shares(const LoaderTimings& timings) {
  Json shares = Json::array();
  for (const auto& [name, seconds] : timings.transform_s)
    shares.push_back({{"name", name}, {"share", share_of_all(seconds, timings)}});
  return shares;
}

Json stage_shares(const LoaderTimings& timings) {
  Json shares{{"fetch", timings.fetch_s},
              {"read", timings.read_s},
              {"decode", timings.decode_s},
              {"augment", timings.augment_s},
              {"convert", timings.convert_s}};
  for (Json& share : shares) share = share_of_all(share, timings);
  return shares;
}

Json json_of(const BenchResult& result) {
  Json json = rates_of(static_cast<double>(result.crops), static_cast<double>(result.bytes), result.wall_s,
                       result.cpu_s);
  json.update(
      {{"audio_seconds_per_second", result.audio_s > 0 ? Json(result.audio_s / result.wall_s) : Json()},
       {"first_batch_s", result.first_batch_s},
       {"stages", stage_shares(result.timings)},
       {"transforms", transform_shares(result.timings)},
       {"threads", result.timings.threads},
       {"cores_used", result.cpu_s / result.wall_s},
       {"columns", result.columns},
       {"simd", result.simd}});
  if (result.sample_rate_hz == 0) return json;
  json.update({{"crops_per_second", result.crops_per_second()},
               {"cpu_ms_per_crop", Json(json["cpu_ms_per_row"])},
               {"crops", result.crops},
               {"seconds", result.crop_s},
               {"sample_rate", result.sample_rate_hz},
               {"channels", result.channels}});
  return json;
}

void print_text(const Json& result) {
  std::string line = fmt::format("{:.0f} rows/s of {}", result["rows_per_second"].get<double>(),
                                 fmt::join(result["columns"].get<std::vector<std::string>>(), ", "));
  if (result.contains("seconds")) {
    line += fmt::format(" ({}, {} Hz, {})", human_seconds(result["seconds"]), to_text(result["sample_rate"]),
                        counted(result["channels"], "channel"));
  }
  if (const Json speed = result.value("audio_seconds_per_second", Json()); !speed.is_null())
    line += fmt::format(", {:.0f} s of audio per second", speed.get<double>());
  print_line(fmt::format("{}, {}/s", line, human_bytes(result["bytes_per_second"])));
  line = fmt::format("{:.3f} ms of CPU per row on {}", result["cpu_ms_per_row"].get<double>(),
                     counted(result["threads"], "thread"));
  if (result.contains("stages")) {
    print_line(fmt::format("{} ({:.1f} cores, {}); first batch after {:.0f} ms", line,
                           result["cores_used"].get<double>(), result["simd"].get<std::string>(),
                           1000 * result["first_batch_s"].get<double>()));
    line = "Stages:";
    for (const auto& [stage, share] : result["stages"].items())
      line += fmt::format("  {} {}", stage, human_share(share));
  }
  print_line(line);
  line.clear();
  for (const Json& one : result.value("transforms", Json()))
    line += fmt::format("  {} {}", one["name"].get<std::string>(), human_share(one["share"]));
  if (!line.empty()) print_line("Of these, augment:" + line);
  print_line(result["bottleneck"].get<std::string>());
}

class Bench : public Command {
 public:
  Help help() const override {
    return {"bench", "Measure how fast the loader delivers, and say what limits it",
            "shardwave bench songs/ --seconds 1 --sample-rate 48000 --channels 2"};
  }

  void declare(Arguments& arguments) override {
    source_.declare(arguments, "train");
    arguments.value("--duration", "S", "How long to measure (default: 5)", duration_s_);
    loader_.declare(arguments);
  }

  void run(bool as_json) override {
    const Dataset dataset = source_.open();
    LoaderOptions options = loader_options_from(loader_.given);
    options.observer = console_observer();
    const Json result = is_only_on_reading() && !fits_batches(dataset)
                            ? time_rows(dataset, options)
                            : time_loader(dataset, with_bench_defaults(dataset, options));
    print_result(as_json, result, [&] { print_text(result); });
  }

 private:
  bool is_only_on_reading() const {
    const Json& given = loader_.given;
    return given.size() == given.count("threads") + given.count("cache_dir") + given.count("cache_limit");
  }

  Json time_loader(const Dataset& dataset, const LoaderOptions& options) const {
    try {
      const BenchResult result = bench(dataset, options, duration_s_);
      Json json = json_of(result);
      json["bottleneck"] = bottleneck_of(result, dataset, options);
      return json;
    } catch (const DataError& fault) {
      if (!fault.place().row || options.on_bad_row != OnBadRow::kFail) throw;
      throw DataError(fault.place(), fault.finding(),
                      fault.remedy() + "; to measure the rest, pass --on-bad-row substitute");
    }
  }

  Json time_rows(const Dataset& dataset, const LoaderOptions& options) const {
    const RowBenchResult result = bench_rows(dataset, options, duration_s_);
    Json json = rates_of(static_cast<double>(result.rows), static_cast<double>(result.bytes), result.wall_s,
                         result.cpu_s);
    json.update({{"threads", result.threads},
                 {"columns", result.columns},
                 {"bottleneck",
                  "These rows differ in shape, so they were read one by one: to measure the loader, pass "
                  "--seconds or, where they have no rate, --frames."}});
    return json;
  }

  SourceArguments source_;
  LoaderArguments loader_;
  double duration_s_ = 5;
};

}  // namespace

std::unique_ptr<Command> bench_command() { return std::make_unique<Bench>(); }

}  // namespace shardwave::cli
