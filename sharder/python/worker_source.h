#pragma once

#include <map>
#include <string>

namespace shardwave {

/// The text of each module of python/shardwave_worker, by its name. Since the programs bring it along, any
/// Python serves, and the two sides are always of one version.
std::map<std::string, std::string> worker_source();

}  // namespace shardwave
