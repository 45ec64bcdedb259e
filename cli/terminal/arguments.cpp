#include "shardwave/cli/terminal/arguments.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <cstdio>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave::cli {
namespace {

std::string placeholder_of(const Option& row) {
  using enum Option::Type;
  const std::string one = row.allowed.is_size      ? "SIZE"
                          : row.type == kWhole     ? "N"
                          : row.type == kNumber    ? "X"
                          : row.type == kPath      ? "PATH"
                          : row.type == kBool      ? "true|false"
                          : row.type == kStructure ? "YAML"
                                                   : "TEXT";
  if (row.form == Option::Form::kMap) return "NAME=" + one;
  return row.form == Option::Form::kOne || row.allowed.is_repeated ? one : one + "," + one;
}

std::string help_of(const Option& row) {
  std::string help = row.help;
  std::erase(help, '`');
  if (row.form == Option::Form::kOne && !row.allowed.choices.empty())
    help += fmt::format(": {}", fmt::join(row.allowed.choices, ", "));
  const Json fallback = row.get();
  if (fallback.empty() || fallback == false) return help;
  return fmt::format("{} (default: {})", help,
                     fallback.is_string() ? fallback.get<std::string>() : to_text(fallback));
}

std::vector<std::string> flags_of(const CLI::App& app) {
  std::vector<std::string> known;
  for (const CLI::Option* flag : app.get_options()) {
    for (const std::string& name : flag->get_lnames()) known.push_back("--" + name);
  }
  return known;
}

void refuse_extras(const CLI::App& app, const std::string& see_help) {
  for (const std::string& extra : app.remaining()) {
    if (extra == "--") continue;
    if (!extra.starts_with('-'))
      throw UsageError({}, fmt::format("unexpected argument '{}'", extra), see_help);
    const std::string name = extra.substr(0, extra.find('='));
    throw UsageError({}, fmt::format("unknown option '{}'", name), suggest(name, flags_of(app)));
  }
}

}  // namespace

void Arguments::add(const std::string& names, const std::string& placeholder, const std::string& help,
                    const Take& take) {
  command_.add_option_function<std::string>(names, take, help)
      ->type_name(placeholder)
      ->required(!names.starts_with('-'));
}

void Arguments::add_repeatable(const std::string& names, const std::string& placeholder,
                               const std::string& help, const Take& take) {
  command_.add_option(names)
      ->description(help)
      ->type_name(placeholder)
      ->take_all()
      ->allow_extra_args(!names.starts_with('-'))
      ->each(take);
}

void Arguments::flag(const std::string& names, const std::string& help, bool& target) {
  command_.add_flag(names, target, help);
}

void Arguments::heading(const std::string& title) { command_.option_defaults()->group(title); }

void Arguments::require(const std::string& name) { command_.get_option(name)->required(); }

void Arguments::add(const Option& row, const std::function<void(const Option&)>& on_set) {
  const std::string name = as_flag(row.id, "");
  const auto take = [row, on_set,
                     items = std::make_shared<std::vector<std::string>>()](const std::string& text) {
    items->push_back(text);
    repeats(row) ? row.set_texts(*items) : row.set_text(text);
    on_set(row);
  };
  if (row.get() == false) {
    command_.add_flag_callback(name, [take] { take("true"); }, help_of(row));
  } else if (repeats(row)) {
    add_repeatable(name, placeholder_of(row), help_of(row), take);
  } else {
    add(name, placeholder_of(row), help_of(row), take);
  }
}

void Arguments::add(const OptionTable& table) {
  for (const Option& row : table) add(row);
}

void run_command(Command& command, const std::vector<std::string>& words) {
  const Command::Help help = command.help();
  CLI::App app(help.summary, "shardwave " + help.name);
  app.allow_extras()->footer("Example:\n  " + help.example);
  app.get_formatter()->column_width(32);
  Arguments arguments(app);
  command.declare(arguments);
  bool as_json = false;
  arguments.heading("Options");
  arguments.flag("--json", "Print the result as JSON", as_json);
  if (words.size() == 1 && words.front() == kListWords) {
    for (const std::string& flag : flags_of(app)) std::puts(flag.c_str());
    return;
  }

  const std::string see_help = fmt::format("see `shardwave {} --help`", help.name);
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    std::fputs(app.help().c_str(), stdout);
    return;
  } catch (const CLI::ParseError& error) {
    refuse_extras(app, see_help);
    throw UsageError({}, error.what(), see_help);
  }
  refuse_extras(app, see_help);
  command.run(as_json);
}

}  // namespace shardwave::cli
