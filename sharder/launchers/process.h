#pragma once

#include <map>
#include <string>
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

/// "exited with status 3", from what waitpid gave.
std::string describe_ending(int wait_status);

}  // namespace shardwave
