#include "shardwave/cli/terminal/arguments.h"

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave::cli {
namespace {

template <class Integer>
void parse_integer(const std::string& name, std::string_view text, Integer& number) {
  const auto [end, code] = std::from_chars(text.begin(), text.end(), number);
  if (code == std::errc() && end == text.end()) return;
  throw UsageError({}, fmt::format("{} cannot be '{}'", name, text),
                   code == std::errc::result_out_of_range ? "give a smaller number"
                   : std::is_signed_v<Integer>            ? "give a whole number"
                                                          : "give a whole number from 0");
}

std::vector<std::string> options_of(const CLI::App& app) {
  std::vector<std::string> known;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  return known;
}

void refuse_extras(const CLI::App& app, const std::string& see_help) {
  for (const std::string& extra : app.remaining()) {
    if (extra == "--") continue;
    if (!extra.starts_with('-'))
      throw UsageError({}, fmt::format("unexpected argument '{}'", extra), see_help);
    const std::string name = extra.substr(0, extra.find('='));
    throw UsageError({}, fmt::format("unknown option '{}'", name), suggest(name, options_of(app)));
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

void Arguments::parse(const std::string& name, const std::string& text, int& number) {
  parse_integer(name, text, number);
}

void Arguments::parse(const std::string& name, const std::string& text, std::int64_t& number) {
  parse_integer(name, text, number);
}

void Arguments::parse(const std::string& name, const std::string& text, std::uint64_t& number) {
  parse_integer(name, text, number);
}

void Arguments::parse(const std::string& name, const std::string& text, double& number) {
  number = parse_number(text).value_or(NAN);
  if (!std::isfinite(number))
    throw UsageError({}, fmt::format("{} cannot be '{}'", name, text), "give a number");
}

void run_command(Command& command, const std::vector<std::string>& words) {
  const Command::Help help = command.help();
  CLI::App app(help.summary, "shardwave " + help.name);
  app.allow_extras()->footer("Example:\n  " + help.example);
  app.get_formatter()->column_width(32);
  Arguments arguments(app);
  command.declare(arguments);
  bool as_json = false;
  arguments.flag("--json", "Print the result as JSON", as_json);
  if (words.size() == 1 && words.front() == kListWords) {
    for (const std::string& option : options_of(app)) std::puts(option.c_str());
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
