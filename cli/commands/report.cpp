#include "shardwave/inspect/report/report.h"

#include <fmt/core.h>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/terminal/common_arguments.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/io/file_system.h"

namespace shardwave::cli {
namespace {

class Report : public Command {
 public:
  Help help() const override {
    return {"report", "Write one HTML page on a dataset, or on a run folder",
            "shardwave report songs/ --stats --deep -o songs.html"};
  }

  void declare(Arguments& arguments) override {
    arguments.value("-o,--output", "FILE", "The page, which works offline", output_);
    arguments.require("--output");
    declare_force(arguments, force_);
    source_.declare(arguments, "all");
    arguments.heading("For a dataset");
    arguments.value("--samples", "N", "Show so many rows of each split (default: 6)", samples_);
    arguments.flag("--stats", "Add levels, means and deviations, and codebook use", wants_statistics_);
    arguments.value("--stats-rows", "N", "With --stats: read only so many rows of each split",
                    statistics_rows_);
    declare_checks(arguments, options_.checks);
    arguments.flag("--no-verify", "Leave out the findings, which take a read of all shards", skips_checks_);
  }

  void run(bool as_json) override {
    const bool is_run = holds_run(source_.path);
    SourceArguments guarded = source_;
    // The check opens a run as a folder of audio, and would take its JSON files for labels.
    if (is_run) guarded.options.observer.warn = Observer().warn;
    guarded.check_output(output_, force_, kReportSignature);
    const DatasetReport report = is_run ? DatasetReport{.html = on_run()} : on_dataset();
    write_atomically(real_file_system(), output_, bytes_of(report.html));
    if (as_json) {
      print_line(to_text({{"output", output_},
                          {"kind", is_run ? "run" : "dataset"},
                          {"bytes", report.html.size()},
                          {"faults", report.faults ? Json(*report.faults) : Json()}}));
      return;
    }
    print_line(fmt::format("Wrote {} ({}){}", output_, human_bytes(report.html.size()),
                           report.faults > 0U ? ", which tells of " + counted(*report.faults, "fault") : ""));
  }

 private:
  std::string on_run() const {
    OpenOptions open = source_.options;
    const bool opens_data = source_.split || !given_options(open).empty();
    if (options_.checks.chooses_checks() || opens_data || samples_ || wants_statistics_ || statistics_rows_ ||
        skips_checks_)
      throw UsageError({.file = source_.path}, "is a run, and those options are for datasets",
                       "leave them out");
    return report_on_run(source_.path, open.observer);
  }

  DatasetReport on_dataset() {
    if (statistics_rows_ && !wants_statistics_)
      throw UsageError({}, "--stats-rows needs --stats", "add that, or leave it out");
    options_.checks.source = source_.options;
    options_.checks.split = source_.split;
    options_.verifies = !skips_checks_;
    options_.samples = samples_.value_or(options_.samples);
    if (wants_statistics_) options_.statistics = StatisticsOptions{.rows = statistics_rows_};
    return report_on_dataset(source_.path, options_);
  }

  SourceArguments source_;
  std::string output_;
  bool force_ = false;
  ReportOptions options_;
  std::optional<std::uint64_t> samples_;
  std::optional<std::uint64_t> statistics_rows_;
  bool wants_statistics_ = false;
  bool skips_checks_ = false;
};

}  // namespace

std::unique_ptr<Command> report_command() { return std::make_unique<Report>(); }

}  // namespace shardwave::cli
