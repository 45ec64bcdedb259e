#include "shardwave/cli/terminal/common_arguments.h"

#include <fmt/core.h>

#include "shardwave/dataio/io/paths.h"
#include "shardwave/inspect/report/report.h"

namespace shardwave::cli {

void SourceArguments::declare(Arguments& arguments, const std::string& split_default) {
  arguments.value("SRC", "", "A folder, audio file, manifest, HDF5 file, tars, dataset.json or URL", path);
  if (!split_default.empty())
    arguments.value("--split", "NAME", fmt::format("The split (default: {})", split_default), split);
  arguments.heading("Opening the source");
  arguments.add(without(options_of(options), {"split"}));
  arguments.heading("Options");
}

SourceSpec SourceArguments::spec() const {
  SourceSpec spec{path, options};
  spec.open.split = split.value_or(options.split);
  return spec;
}

void SourceArguments::protect_in(OutputGuard& guard) const { guard.protect(path, spec().open); }

void SourceArguments::check_output(const std::filesystem::path& file, bool force,
                                   std::string_view signature) const {
  require_writable_place(file);
  if (file.has_parent_path() && !std::filesystem::is_directory(file.parent_path()))
    throw UsageError({.file = file}, "its folder does not exist", "create it, or name another file");
  OutputGuard guard(force);
  protect_in(guard);
  guard.check(file, signature);
}

void SourceArguments::warn_if_run() const {
  if (!holds_run(path)) return;
  options.observer.warn(fmt::format(
      "{} is a run, and only its samples are read here; `shardwave report` and `explain` tell of the run",
      path));
}

void declare_force(Arguments& arguments, bool& force) {
  arguments.flag("--force", "Replace files that shardwave did not write, but never a source or an input",
                 force);
}

void declare_checks(Arguments& arguments, VerifyOptions& options) {
  arguments.add(options_of(options));
  arguments.add_repeatable("--ignore", "KIND,KIND", "Pass over these kinds of fault, such as duplicate",
                           [&options](const std::string& kinds) {
                             std::vector<std::string> names;
                             Arguments::parse("--ignore", kinds, names);
                             for (const std::string& kind : names)
                               options.ignore.insert(parse_fault_kind(kind));
                           });
}

}  // namespace shardwave::cli
