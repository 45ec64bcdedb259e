#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace shardwave {

/// Runs `count` copies of this program with `arguments` (argv, its first item included) as the ranks of one
/// job. They die with the calling thread. If one fails, the others are ended and its error is thrown here.
/// A stop signal that this process is watching for is passed on. Returns 0, or the exit status of such a
/// stop.
int launch_ranks(int count, const std::vector<std::string>& arguments);

/// This process's variables with `changes`, but without those that make it a rank or find its LibTorch.
std::vector<std::string> environment_for_user_programs(std::map<std::string, std::string> changes = {});

/// In a process that launch_ranks started: the file through which the ranks find each other.
std::optional<std::string> launcher_store_path();

/// In such a process: leaves word of the step, which the parent names if this rank is killed.
void tell_launcher_of_step(std::int64_t step);

/// " in step 12" for a message, or nothing before the first.
std::string in_step(std::int64_t step);

/// Runs a rank's `body` so that a job prints one message for one fault. Under launch_ranks an error goes to
/// the parent and the result is 1. Under torchrun it is thrown, but later by ranks that probably only echo
/// another.
int run_as_rank(const std::function<void()>& body);

}  // namespace shardwave
