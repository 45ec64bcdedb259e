#pragma once

#include <system_error>

namespace shardwave {

/// The CPUs that this process may run on.
int available_cpus();

/// Throws the IoError for a thread that could not be started.
[[noreturn]] void throw_no_thread(const std::system_error& error);

/// Throws that error unless TBB could start so many workers. Where it cannot, it ends the process or hangs.
void require_tbb_workers(int count);

}  // namespace shardwave
