#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace shardwave {

/// The key-value store that all ranks share. A call throws if its server is gone, and never returns if that
/// is frozen.
class Board {
 public:
  virtual ~Board() = default;
  virtual std::optional<std::string> find(const std::string& key) = 0;
  virtual void set(const std::string& key, const std::string& value) = 0;
  virtual void append(const std::string& key, const std::string& value) = 0;
  /// Counters start at 0. Returns the sum.
  virtual std::int64_t add(const std::string& key, std::int64_t amount) = 0;
};

}  // namespace shardwave
