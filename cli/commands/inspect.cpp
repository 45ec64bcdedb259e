#include <fmt/core.h>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/commands/common_arguments.h"
#include "shardwave/cli/human.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/inspect/summary.h"

namespace shardwave::cli {
namespace {

/// "8000" if all rows agree, else "8000 (5 rows), 16000 (2 rows)".
std::string values_of(const Json& rows_with) {
  std::string text;
  for (const auto& [value, rows] : rows_with.items()) {
    text += (text.empty() ? "" : ", ") + value;
    if (rows_with.size() > 1) text += fmt::format(" ({})", counted(rows, "row"));
  }
  return text;
}

void print_column(const std::string& name, const Json& column) {
  const std::string size = human_bytes(column["bytes"]);
  if (column["kind"] == "audio" && column["codecs"].empty()) {
    print_line(fmt::format("  {}: none that can be read", name));
  } else if (column["kind"] == "audio") {
    print_line(fmt::format("  {}: {}, {}", name, human_seconds(column["seconds"]), size));
    print_line(fmt::format("    lengths       {} to {}", human_seconds(column["shortest_s"]),
                           human_seconds(column["longest_s"])));
    print_line("    sample rates  " + values_of(column["sample_rates"]));
    print_line("    channels      " + values_of(column["channels"]));
    print_line("    codecs        " + values_of(column["codecs"]));
  } else if (column["kind"] == "array") {
    const std::string type = column["dtype"].is_null() ? "mixed types" : column["dtype"].get<std::string>();
    const std::string rate =
        column.contains("rate") ? fmt::format(" at {:.6g} Hz", column["rate"].get<double>()) : "";
    print_line(fmt::format("  {}: {} {}{}, {}", name, type, human_shape(column["shape"]), rate, size));
  } else {
    print_line(fmt::format("  {}: text, {}", name, size));
  }
  if (column["unreadable_rows"] > 0)
    print_line("    unreadable    " + counted(column["unreadable_rows"], "row"));
}

void print_split(const std::string& name, const Json& split) {
  print_line(fmt::format("{}: {}", name, counted(split["rows"], "row")));
  for (const auto& [column, description] : split["columns"].items()) print_column(column, description);
  std::string fields;
  for (const auto& [field, description] : split["fields"].items()) {
    fields += (fields.empty() ? "" : ", ") + field;
    if (description["filled"] != split["rows"])
      fields += fmt::format(" (in {})", counted(description["filled"], "row"));
  }
  if (!fields.empty()) print_line("  fields: " + fields);
}

class Inspect : public Command {
 public:
  Help help() const override {
    return {"inspect", "Summarise a dataset's splits and columns", "shardwave inspect songs/"};
  }

  void declare(Arguments& arguments) override { source_.declare(arguments, "all"); }

  void run(bool as_json) override {
    const Json summary = summarise(source_.path, source_.split, source_.options);
    if (as_json) {
      print_line(to_text(summary));
      return;
    }
    print_line(fmt::format("{} ({})", source_.path, summary["format"].get<std::string>()));
    for (const auto& [name, split] : summary["splits"].items()) print_split(name, split);
  }

 private:
  SourceArguments source_;
};

}  // namespace

std::unique_ptr<Command> inspect_command() { return std::make_unique<Inspect>(); }

}  // namespace shardwave::cli
