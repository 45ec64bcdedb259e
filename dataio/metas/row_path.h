#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// OpenOptions::rows: the way from the top of a JSON document to its rows.
namespace shardwave {

struct RowStep {
  enum class Kind : std::uint8_t {
    kMember,   ///< "name"
    kItems,    ///< "[]": each item of a list, or each position of an object's parallel lists.
    kEntries,  ///< "{}": each member of an object that is keyed by id.
  };

  Kind kind = Kind::kMember;
  std::string name;
};

/// Throws UsageError. A path that ends in a name gets a "[]".
std::vector<RowStep> parse_row_path(std::string_view path);

/// `path`, and then the step to the member `name`.
std::string path_to_member(const std::string& path, const std::string& name);

/// The start and end in seconds that a key of YODAS has: VIDEO-NUMBER-START-END, in hundredths.
std::optional<std::pair<double, double>> times_in_key(std::string_view key);

}  // namespace shardwave
