#include <fmt/core.h>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/terminal/common_arguments.h"
#include "shardwave/cli/terminal/task_argument.h"
#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/content.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/index/revisions.h"
#include "shardwave/inspect/summary/summary.h"

namespace shardwave::cli {
namespace {

class BuildIndex : public Command {
 public:
  Help help() const override {
    return {"index", "Make the scan that first use would make, and check every file against it",
            "shardwave index train.jsonl --root /data/audio"};
  }

  void declare(Arguments& arguments) override {
    source_.declare(arguments, "all");
    declare_task(arguments, task_, "as in the SLURM array", "Scan");
  }

  void run(bool as_json) override {
    const Share task = task_ ? *task_ : task_from_environment();
    task.check("tasks");
    unpin_revision(source_.path);
    if (const std::uint64_t left = task.count > 1 ? scan_own_share(task) : 0; left > 0) {
      print_result(as_json, {{"source", source_.path}, {"unscanned_files", left}}, [&] {
        print_line(
            fmt::format("Task {} of {} is done. The index is whole once other tasks have scanned {} more",
                        task.index, task.count, counted(left, "file")));
      });
      return;
    }
    source_.options.recheck = true;
    const Json summary = summarise(source_.path, source_.split, source_.options);
    for (const Json& split : summary["splits"]) {
      const Json audio = split["columns"].value("audio", Json::object());
      if (split["rows"] > 0 && audio.value("unreadable_rows", Json()) == split["rows"]) {
        throw DataError({.file = source_.path}, "none of its audio can be read",
                        "name the audio's folder with --root, or do without audio by --path-field none");
      }
    }
    for (const auto& split : summary["splits"].items()) keep_checksums(split.key());
    if (as_json) {
      print_line(to_text(summary));
      return;
    }
    for (const auto& [name, split] : summary["splits"].items()) {
      print_line(fmt::format("{}: {} indexed", name, counted(split["rows"], "row")));
    }
  }

 private:
  /// A loader's state has these, so its first start would otherwise read the files again.
  void keep_checksums(const std::string& split) const {
    OpenOptions options = source_.options;
    options.split = split;
    options.recheck = false;
    const Dataset dataset(source_.path, options);
    for (const std::string& name : dataset.column_names()) listed_content_of(dataset, name, options.observer);
  }

  /// Returns the number of files that are left to the other tasks.
  std::uint64_t scan_own_share(const Share& task) const {
    // Looking up every file is left to the last task, unless a scan meets one that has changed.
    try {
      return scan_share(task, source_.options);
    } catch (const IoError&) {
      OpenOptions thorough = source_.options;
      thorough.recheck = true;
      return scan_share(task, thorough);
    }
  }

  std::uint64_t scan_share(const Share& task, OpenOptions options) const {
    std::vector<Dataset> splits;
    for (const std::string& name :
         source_.split ? std::vector{*source_.split} : splits_of(source_.path, options)) {
      options.split = name;
      splits.emplace_back(source_.path, options);
    }
    std::vector<const FileTable*> tables;
    for (const Dataset& split : splits) {
      for (const std::string& name : split.column_names()) {
        if (const FileTable* files = split.column(name).files()) tables.push_back(files);
      }
    }
    for (const FileTable* files : tables) files->scan_share(task.index, task.count);
    // Only now, or each of two tasks could see the other unfinished.
    std::uint64_t left = 0;
    for (const FileTable* files : tables) left += files->unscanned_files();
    return left;
  }

  SourceArguments source_;
  std::optional<Share> task_;
};

}  // namespace

std::unique_ptr<Command> index_command() { return std::make_unique<BuildIndex>(); }

}  // namespace shardwave::cli
