#include "shardwave/inspect/verify/verify.h"

#include <fmt/core.h>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/terminal/common_arguments.h"
#include "shardwave/dataio/core/human.h"

namespace shardwave::cli {
namespace {

void print_finding(const Finding& finding) {
  const Place& place = finding.place;
  print_line(fmt::format("  {}{}, {}: {}", finding.split, place.row ? fmt::format(" row {}", *place.row) : "",
                         to_string(Place{.file = place.file, .line = place.line}), finding.finding));
}

void print_blemishes(const VerifyResult& result) {
  if (result.blemished_files == 0) return;
  print_line(fmt::format("blemish: {}, read all the same", counted(result.blemished_files, "file")));
  for (const Finding& blemish : result.blemishes) print_finding(blemish);
  if (const std::uint64_t more = result.blemished_files - result.blemishes.size(); more > 0)
    print_line(fmt::format("  and {} more, which --limit shows", more));
}

void print_findings(const VerifyResult& result) {
  for (const auto& [kind, count] : result.counts) {
    print_line(fmt::format("{}: {}", name_of(kind),
                           counted(count, kind == FaultKind::kReadFailed ? "read" : "fault")),
               Style::kFault);
    std::uint64_t shown = 0;
    std::set<std::string> remedies;
    for (const Finding& finding : result.findings) {
      if (finding.kind != kind) continue;
      print_finding(finding);
      if (remedies.insert(finding.remedy).second) print_line("    -> " + finding.remedy);
      ++shown;
    }
    if (shown < count) print_line(fmt::format("  and {} more, which --limit shows", count - shown));
  }
}

class Verify : public Command {
 public:
  Help help() const override {
    return {"verify", "Check a dataset, and list the rows at fault",
            "shardwave verify data/songs --deep -o bad.jsonl"};
  }

  void declare(Arguments& arguments) override {
    source_.declare(arguments, "all");
    declare_checks(arguments, options_);
    arguments.value("--limit", "N", "Print so many faults of each kind (default: 10, or 1000 as JSON)",
                    limit_);
    arguments.value("-o,--output", "FILE", "List all rows at fault, for --exclude", options_.list);
    declare_force(arguments, force_);
  }

  void run(bool as_json) override {
    if (!options_.list.empty()) source_.check_output(options_.list, force_, R"(,"metas":")");
    source_.warn_if_run();
    options_.source = source_.options;
    options_.split = source_.split;
    options_.limit = limit_.value_or(as_json ? 1000 : 10);
    const VerifyResult result = verify_source(source_.path, options_);
    print_result(as_json, result, [&] { print_text(result); });
    if (result.failed_reads() > 0) {
      throw IoError(
          {.file = source_.path},
          fmt::format(
              "{} failed, so the check is incomplete{}", counted(result.failed_reads(), "read"),
              result.faults() > 0 ? fmt::format(", and {} found", counted(result.faults(), "fault")) : ""),
          "run it again once the storage answers");
    }
    if (result.faults() == 0) return;
    throw DataError({.file = source_.path}, fmt::format("{} found", counted(result.faults(), "fault")),
                    next_step(result));
  }

 private:
  std::string next_step(const VerifyResult& result) const {
    if (result.listed_rows == 0) return "repair the files, since no list of rows can work around this";
    if (result.listed_rows == result.rows)
      return "all rows are at fault, so repair them, or accept a kind by --ignore";
    const std::string rows = counted(result.listed_rows, "row");
    if (options_.list.empty())
      return fmt::format("repair them, or list the {} with -o FILE, for --exclude", rows);
    return fmt::format("repair them, or leave out the {} by --exclude {}", rows, options_.list.native());
  }

  void print_text(const VerifyResult& result) const {
    print_blemishes(result);
    print_findings(result);
    if (result.counts.empty())
      print_line(fmt::format("{}: no faults in {}", source_.path, counted(result.rows, "row")), Style::kGood);
    if (result.checksummed_bytes > 0)
      print_line(fmt::format("Compared {} with checksums.", human_bytes(result.checksummed_bytes)));
    if (!options_.deep)
      print_line("Nothing was decoded: --deep checks the values, durations, duplicates and leaks.");
    for (const std::string& column : result.unchecked_tokens)
      print_line(fmt::format("The range of '{0}' was not checked: pass --codebook-size {0}=N.", column));
  }

  SourceArguments source_;
  VerifyOptions options_;
  bool force_ = false;
  std::optional<std::uint64_t> limit_;
};

}  // namespace

std::unique_ptr<Command> verify_command() { return std::make_unique<Verify>(); }

}  // namespace shardwave::cli
