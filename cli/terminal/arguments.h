#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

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

  template <class Text>
  void text(const std::string& names, const std::string& placeholder, const std::string& help, Text& target) {
    add(names, placeholder, help, [&target](const std::string& value) { target = value; });
  }

  template <class Number>
  void number(const std::string& names, const std::string& placeholder, const std::string& help,
              Number& target) {
    const std::string name = names.substr(0, names.find(','));
    add(names, placeholder, help, [name, &target](const std::string& value) { parse(name, value, target); });
  }

  /// Throws UsageError, which names the option.
  static void parse(const std::string& name, const std::string& text, int& number);
  static void parse(const std::string& name, const std::string& text, std::int64_t& number);
  static void parse(const std::string& name, const std::string& text, std::uint64_t& number);
  static void parse(const std::string& name, const std::string& text, double& number);
  template <class Number>
  static void parse(const std::string& name, const std::string& text, std::optional<Number>& number) {
    parse(name, text, number.emplace());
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
