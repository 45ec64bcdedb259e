#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/commands/loader_arguments.h"
#include "shardwave/cli/terminal/common_arguments.h"
#include "shardwave/dataio/arrays/npy_writer.h"
#include "shardwave/dataio/audio/samples/wav_writer.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/inspect/explain/transformed_row.h"
#include "shardwave/inspect/pictures/draw.h"
#include "shardwave/inspect/rows/row_view.h"
#include "shardwave/sharder/output_guard.h"

namespace shardwave::cli {
namespace {

void print_row(const Json& row) {
  for (const auto& [name, value] : row["columns"].items()) {
    if (value.contains("text")) {
      print_line(fmt::format("{}: {}", name, value["text"].get<std::string>()));
      continue;
    }
    const double rate_hz = value.value("sample_rate", value.value("rate", 0.0));
    const std::string timing =
        rate_hz > 0 ? fmt::format(", {} at {:.7g} Hz", human_seconds(value["seconds"]), rate_hz) : "";
    print_line(fmt::format("{}: {} {}{}", name, value["dtype"].get<std::string>(),
                           human_shape(value["shape"]), timing));
  }
  for (const auto& [field, value] : row["metas"].items()) {
    if (row["columns"].contains(field) && row["columns"][field].value("text", Json()) == value) continue;
    print_line(fmt::format("{}: {}", field, plain_text(value)));
  }
  if (row.value("start_s", Json()).is_number())
    print_line(fmt::format("The crop starts at {:.3f} s.", row["start_s"].get<double>()));
  print_partners(row.value("partners", Json()));
}

class Show : public Command {
 public:
  Help help() const override {
    return {"show", "Print one row, or save its value in one column",
            "shardwave show songs/ --row 3 --offset 30 --seconds 5 -o clip.wav"};
  }

  void declare(Arguments& arguments) override {
    source_.declare(arguments, "train");
    arguments.value("--row", "N", "The row, counted from 0", row_);
    arguments.require("--row");
    arguments.value("--column", "NAME", "Only this column (default for -o: audio, or the only one)", column_);
    arguments.add(options_of(view_));
    arguments.value("-o,--output", "FILE",
                    "Save the value as .npy, draw it as .png, or save audio as float32 .wav", output_);
    declare_force(arguments, force_);
    loader_.declare_for_one_row(arguments);
  }

  void run(bool as_json) override {
    const Dataset dataset = source_.open();
    if (!loader_.given.empty()) {
      LoaderOptions options = loader_options_from(loader_.given);
      options.observer = console_observer();
      transformed_ = transformed_row(dataset, row_, view_, options);
    }
    Json saved;
    if (output_) {
      column_ = column_ ? *column_ : default_column(dataset);
      saved = save(dataset, *column_, *output_);
    }
    Json row = transformed_ ? described_as_transformed() : describe_row(dataset, row_, column_, view_);
    if (output_) row["output"] = saved;
    if (as_json) {
      print_line(to_text(row));
    } else {
      print_row(row);
      if (output_)
        print_line(fmt::format("{} {}", saved["replaced"] == true ? "Replaced" : "Wrote", *output_));
      if (saved.contains("legend")) print_line(saved["legend"].get<std::string>());
    }
  }

 private:
  static std::string default_column(const Dataset& dataset) {
    std::vector<std::string> names = dataset.column_names();
    if (names.size() > 1) std::erase(names, "text");
    if (names.size() == 1) return names.front();
    if (std::ranges::count(names, "audio") > 0) return "audio";
    throw UsageError({.file = dataset.source()}, "-o needs a --column here",
                     fmt::format("choose from {}", fmt::join(names, ", ")));
  }

  Json described_as_transformed() const {
    Json row = transformed_.value().description;
    if (column_ && !row["columns"].contains(*column_)) transformed_value(*column_, false);
    if (column_) row["columns"] = {{*column_, row["columns"][*column_]}};
    return row;
  }

  ColumnValue transformed_value(const std::string& column, bool as_sound) const {
    std::vector<std::string> names;
    for (const auto& [name, value] : transformed_.value().values) {
      if (as_sound && !value.sample_rate_hz) continue;
      if (names.emplace_back(name) == column) return value;
    }
    throw UsageError({}, fmt::format("the loader gives no {} '{}'", as_sound ? "audio" : "array", column),
                     suggest(column, names));
  }

  Json save(const Dataset& dataset, const std::string& column, const std::filesystem::path& file) const {
    const std::string suffix = lower_case(file.extension().native());
    if (suffix != ".npy" && suffix != ".wav" && suffix != ".png") {
      throw UsageError({.file = file}, "cannot be written in that format",
                       "end its name in .npy, .wav or .png");
    }
    const ColumnValue value =
        transformed_ ? transformed_value(column, suffix == ".wav")
                     : (suffix == ".wav" ? read_sound : read_value)(dataset, row_, column, view_);
    source_.check_output(file, force_);
    if (suffix == (value.sample_rate_hz ? ".wav" : ".npy")) {
      OutputGuard guard;
      source_.protect_in(guard);
      guard.check_folder(file);
    }
    Json saved{{"file", file.native()}, {"replaced", stamp_of(file).has_value()}};
    if (suffix == ".npy") {
      write_npy(file, value.array);
      return saved;
    }
    if (suffix == ".png") {
      const Drawing drawing = transformed_ && !value.sample_rate_hz ? draw_features(value.array)
                                                                    : draw_value(dataset, column, value);
      write_atomically(real_file_system(), file, bytes_of(drawing.png));
      saved["legend"] = drawing.legend;
      return saved;
    }
    const Shape& shape = value.array.shape();
    write_marked_wav(file, {value.array.values<float>().data(), static_cast<int>(shape[0]), shape[1]},
                     value.sample_rate_hz.value(), PcmEncoding::kFloat32);
    return saved;
  }

  SourceArguments source_;
  std::uint64_t row_ = 0;
  std::optional<std::string> column_;
  ViewOptions view_;
  std::optional<std::string> output_;
  bool force_ = false;
  LoaderArguments loader_;
  std::optional<TransformedRow> transformed_;
};

}  // namespace

std::unique_ptr<Command> show_command() { return std::make_unique<Show>(); }

}  // namespace shardwave::cli
