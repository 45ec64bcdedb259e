#include <fmt/core.h>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/terminal/console.h"

namespace shardwave::cli {
namespace {

// The scripts ask the program for its words, and so never go out of date.
constexpr const char* kBash = R"script(_shardwave() {
  local word=${COMP_WORDS[COMP_CWORD]} words=
  if ((COMP_CWORD == 1)); then
    words=$("${1/#\~/$HOME}" --list-words 2>/dev/null)
  elif [[ $word == -* ]]; then
    words=$("${1/#\~/$HOME}" "${COMP_WORDS[1]}" --list-words 2>/dev/null)
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _shardwave shardwave
)script";

constexpr const char* kZsh = R"script(_shardwave() {
  if ((CURRENT == 2)); then
    compadd -- $(${~words[1]} --list-words 2>/dev/null)
  elif [[ $PREFIX == -* ]]; then
    compadd -- $(${~words[1]} $words[2] --list-words 2>/dev/null)
  else
    _files
  fi
}
(($+functions[compdef])) || { autoload -Uz compinit && compinit }
compdef _shardwave shardwave
)script";

class Completion : public Command {
 public:
  Help help() const override {
    return {"completion", "Print the script by which a shell completes commands and options",
            "eval \"$(shardwave completion bash)\""};
  }

  void declare(Arguments& arguments) override {
    arguments.value("SHELL", "", "bash or zsh", shell_, {.choices = {"bash", "zsh"}});
  }

  void run(bool as_json) override {
    const char* script = shell_ == "bash" ? kBash : kZsh;
    print_result(as_json, {{"script", script}}, [&] { fmt::print("{}", script); });
  }

 private:
  std::string shell_;
};

}  // namespace

std::unique_ptr<Command> completion_command() { return std::make_unique<Completion>(); }

}  // namespace shardwave::cli
