#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "shardwave/dataio/io/file.h"

// What starting another program takes.
namespace shardwave {

/// The name by which a process that inherits `descriptor` can open it.
std::string path_of(int descriptor);

/// A file with no name, so that nothing is left behind and no other user can reach it.
File memory_file();

/// This process's variables as "NAME=value", with `changes` and without those `removed`.
std::vector<std::string> environment_with(const std::map<std::string, std::string>& changes,
                                          const std::vector<std::string>& removed = {});

/// For exec. They point into `strings`.
std::vector<char*> null_terminated(std::vector<std::string>& strings);

struct ProgramStart {
  /// The first is the program, which is sought on the PATH.
  std::vector<std::string> arguments;
  std::vector<std::string> variables;
  /// Each is a descriptor of ours, and the number that it gets there. The standard input is empty.
  std::vector<std::pair<int, int>> descriptors;
  std::vector<int> blocked_signals;
};

/// In a process group of its own, so that Ctrl-C does not reach it and its children can be ended with it.
/// Returns 0 or an errno.
int start_program(pid_t& pid, ProgramStart start);

/// "exited with status 3", from what waitpid gave.
std::string describe_ending(int wait_status);

}  // namespace shardwave
