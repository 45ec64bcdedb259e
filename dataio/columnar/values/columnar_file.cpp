#include "shardwave/dataio/columnar/values/columnar_file.h"

#include "shardwave/dataio/core/json.h"

namespace shardwave::columnar {

void for_each_at(Json& value, std::span<const std::string> path, const std::function<void(Json&)>& visit) {
  if (value.is_null()) return;
  if (path.empty()) {
    visit(value);
  } else if (value.is_array() && path.front() == kItem) {
    for (Json& item : value) for_each_at(item, path.subspan(1), visit);
  } else if (const auto member = value.find(path.front()); member != value.end()) {
    for_each_at(*member, path.subspan(1), visit);
  }
}

}  // namespace shardwave::columnar
