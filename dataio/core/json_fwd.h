#pragma once

#include <nlohmann/json_fwd.hpp>

namespace shardwave {

/// Objects keep the order of their keys.
using Json = nlohmann::ordered_json;

}  // namespace shardwave
