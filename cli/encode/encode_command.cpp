#include "shardwave/cli/encode/encode_command.h"

#include <fmt/core.h>

#include "shardwave/cli/terminal/common_arguments.h"
#include "shardwave/cli/terminal/task_argument.h"
#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/columns/rate.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/sharder/launchers/launcher.h"
#include "shardwave/sharder/source/source_state.h"

namespace shardwave::cli {
namespace {

class EncodeCommand final : public Command {
 public:
  EncodeCommand(Invocation& invocation, EncodeProgram program)
      : invocation_(invocation), program_(std::move(program)) {}

  Help help() const override {
    return {"encode", "Add a codec's latents or codes, text features or semantic tokens to a dataset",
            "shardwave encode speech/ encoded/ --codec hf://kyutai/mimi --codebooks 8 --nproc 2"};
  }

  void declare(Arguments& arguments) override {
    source_.declare(arguments, "");
    arguments.value(
        "OUT", "",
        "A new or empty folder, which will open as SRC with the new columns. The same command again resumes",
        out_);
    arguments.add(options_of(options_));
    arguments.value("--dtype", "TYPE", "Of latents and features: float16 (default) or float32",
                    options_.dtype, {.choices = dtype_names()});
    local_ranks_.declare(arguments);
    declare_task(arguments, task_, "as in torchrun, srun or the SLURM array");
    arguments.value("--device", "auto|cpu|cuda", "Where the models run (default: a GPU if there is one)",
                    options_.device, {.choices = {"auto", "cpu", "cuda"}});
    arguments.add(
        "--precision", "NAME",
        "float32, tf32, bfloat16 or float16 (default: on a GPU, that of the training of a codec of ours)",
        [this](const std::string& name) { options_.arithmetic = Arithmetic::named(name); });
    declare_semantic(arguments);
  }

  void run(bool as_json) override {
    const Ranks ranks = ranks_from_any_launcher();
    if (task_ && (ranks.world_size > 1 || local_ranks_.count > 1))
      throw UsageError({}, "--task was given to several ranks",
                       "leave it out, since they share the work themselves");
    const auto is_own = [](const std::filesystem::path& path) {
      return !ModelName{.text = path}.is_pretrained();
    };
    for (const std::filesystem::path& path : options_.codecs) ModelName{.text = path}.require_found();
    if (std::ranges::any_of(options_.codecs, is_own)) program_.on_own_codec();
    if (local_ranks_.must_launch(ranks)) {
      invocation_.exit_status = launch_ranks(local_ranks_.count, invocation_.command_line);
      if (invocation_.exit_status == 0) print(0, as_json);
      return;
    }
    options_.source = source_.options;
    if (ranks.rank != 0) options_.source.observer.progress = Observer().progress;
    options_.task = ranks.world_size > 1 ? Share{ranks.rank, ranks.world_size}
                    : task_              ? *task_
                                         : task_from_environment();
    if (!options_.threads) options_.threads = cpus_per_rank(ranks);
    const std::uint64_t unfinished_parts = program_.encode(source_.path, out_, options_);
    if (!launcher_store_path()) print(unfinished_parts, as_json);
  }

 private:
  void declare_semantic(Arguments& arguments) {
    SemanticOptions& semantic = options_.semantic;
    arguments.heading("Semantic tokens");
    arguments.add(options_of(semantic));
    arguments.add("--semantic-rate", "HZ", "Tokens a second (default: the features' rate; 25 for MFCCs)",
                  [&semantic](const std::string& text) {
                    semantic.rate = parse_rate(text);
                    if (!semantic.rate) {
                      throw UsageError({}, fmt::format("--semantic-rate cannot be '{}'", text),
                                       "write it like 25 or 44100/2048");
                    }
                  });
    arguments.heading("Options");
  }

  /// The rows of each split, and the form of each column that the source lacks.
  Json describe_output() const {
    Json found;
    for (const Dataset& split : open_splits(out_, {})) {
      found["splits"][split.split()]["rows"] = split.rows();
      OpenOptions parent = source_.options;
      parent.split = split.split();
      const std::vector<std::string> before = Dataset(source_.path, parent).column_names();
      for (const std::string& column : split.column_names()) {
        if (std::ranges::count(before, column) > 0) continue;
        const ArraySummary& form = split.arrays(column).summary();
        Json shape = form.shape.value();
        if (!Maker::in(form.made_by, kTextEncoderRole)) shape[0] = nullptr;
        found["columns"][column] = {{"dtype", shardwave::name_of(form.dtype.value())},
                                    {"shape", shape},
                                    {"rate", form.rate ? Json(form.rate->hz()) : Json()}};
      }
    }
    return found;
  }

  void print(std::uint64_t unfinished_parts, bool as_json) const {
    Json result{{"out", out_}, {"unfinished_parts", unfinished_parts}};
    if (unfinished_parts == 0) result.update(describe_output());
    if (as_json) {
      print_line(to_text(result));
    } else if (unfinished_parts > 0) {
      print_line(task_done_line(options_.task, out_, unfinished_parts));
    } else {
      print_text(result);
    }
  }

  void print_text(const Json& result) const {
    print_line(fmt::format("Encoded {}", out_));
    for (const auto& [name, split] : result["splits"].items())
      print_line(fmt::format("  {}: {}", name, counted(split["rows"].get<std::uint64_t>(), "row")));
    for (const auto& [name, form] : result["columns"].items()) {
      print_line(
          fmt::format("  {}: {} ({}{}){}", name, form["dtype"].get<std::string>(),
                      form["shape"][0].is_null() ? "frames" : to_text(form["shape"][0]),
                      form["shape"].size() > 1 ? ", " + to_text(form["shape"][1]) : "",
                      form["rate"].is_null() ? "" : fmt::format(" at {:g} Hz", form["rate"].get<double>())));
    }
  }

  Invocation& invocation_;
  EncodeProgram program_;
  SourceArguments source_;
  std::string out_;
  EncodeOptions options_;
  LocalRanks local_ranks_;
  std::optional<Share> task_;
};

}  // namespace

std::unique_ptr<Command> encode_command(Invocation& invocation, EncodeProgram program) {
  return std::make_unique<EncodeCommand>(invocation, std::move(program));
}

}  // namespace shardwave::cli
