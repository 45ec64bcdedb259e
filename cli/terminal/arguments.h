#pragma once

#include <functional>
#include <string>
#include <vector>

#include "shardwave/dataio/options/option.h"

// NOLINTNEXTLINE(readability-identifier-naming): the parsing library's own namespace.
namespace CLI {
class App;
}

// The parsing library is slow to compile, so it stays behind this header.
namespace shardwave::cli {

/// The arguments of one command. A name without dashes is positional and required.
class Arguments {
 public:
  using Take = std::function<void(const std::string&)>;

  explicit Arguments(CLI::App& command) : command_(command) {}

  /// `take` gets each value that is given, and throws UsageError if it is wrong.
  void add(const std::string& names, const std::string& placeholder, const std::string& help,
           const Take& take);
  void add_repeatable(const std::string& names, const std::string& placeholder, const std::string& help,
                      const Take& take);
  void flag(const std::string& names, const std::string& help, bool& target);
  void require(const std::string& name);
  /// The options that follow are listed under it in the help.
  void heading(const std::string& title);

  /// The flag of an option, after which `on_set` is called.
  void add(const Option& row, const std::function<void(const Option&)>& on_set = [](const Option&) {});
  void add(const OptionTable& table);
  /// Whether its flag may be given several times.
  static bool repeats(const Option& row) { return row.allowed.is_repeated || row.form == Option::Form::kMap; }

  /// For a value that only this command has. The last of `names` is what errors call it.
  template <class Value>
  void value(const std::string& names, const std::string& placeholder, const std::string& help, Value& target,
             Allowed allowed = {}) {
    Option row(target, "", help, std::move(allowed));
    row.name = names.substr(names.rfind(',') + 1);
    add(names, placeholder, help, [row](const std::string& text) { row.set_text(text); });
  }

  /// Throws UsageError, which calls the value `name`.
  template <class Value>
  static void parse(const std::string& name, const std::string& text, Value& target) {
    Option row(target, "", "");
    row.name = name;
    row.set_text(text);
  }

 private:
  CLI::App& command_;
};

class Command {
 public:
  struct Help {
    std::string name;
    std::string summary;
    std::string example;
  };

  virtual ~Command() = default;
  virtual Help help() const = 0;
  virtual void declare(Arguments& arguments) = 0;
  /// Prints the result, as one line of JSON if `as_json`.
  virtual void run(bool as_json) = 0;
};

/// Given alone, it prints the options or the commands, one on each line, for shell completion.
inline constexpr const char* kListWords = "--list-words";

/// Runs `command` with the `words` that follow its name, or prints the help that they ask for.
void run_command(Command& command, const std::vector<std::string>& words);

}  // namespace shardwave::cli
