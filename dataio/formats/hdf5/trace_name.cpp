#include "shardwave/dataio/formats/hdf5/trace_name.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

[[noreturn]] void refuse(std::string_view name, const std::string& finding) {
  throw DataError({}, fmt::format("the trace '{}' {}", excerpt(name), finding),
                  "name an array, or a part of one like bucket0$7,:3,:1200");
}

std::vector<std::string_view> pieces(std::string_view text, char separator) {
  std::vector<std::string_view> found;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    found.push_back(trimmed(text.substr(start, end - start)));
    start = end + 1;
  }
  return found;
}

/// A negative one counts from the end.
std::int64_t position(std::string_view text, std::int64_t length, std::string_view name) {
  const std::optional<std::int64_t> number = parse_whole<std::int64_t>(text);
  if (!number) refuse(name, fmt::format("has '{}' for an index", excerpt(text)));
  return *number < 0 ? *number + length : *number;
}

}  // namespace

std::string_view array_of_trace(std::string_view name) { return name.substr(0, name.find('$')); }

TracePart part_of_trace(std::string_view name, const Shape& shape) {
  const std::size_t sign = name.find('$');
  std::vector<std::string_view> indexes;
  if (sign != std::string_view::npos) indexes = pieces(name.substr(sign + 1), ',');
  const auto refuse_outside = [&] {
    refuse(name, fmt::format("lies outside its array of ({})", fmt::join(shape, ", ")));
  };
  if (indexes.size() > shape.size()) refuse_outside();
  indexes.resize(shape.size(), ":");

  TracePart part;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t length = shape[axis];
    const std::vector<std::string_view> bounds = pieces(indexes[axis], ':');
    if (bounds.size() == 1) {
      const std::int64_t at = position(bounds[0], length, name);
      if (at < 0 || at >= length) refuse_outside();
      part.box.start.push_back(at);
      part.box.count.push_back(1);
      continue;
    }
    if (bounds.size() > 3 || (bounds.size() == 3 && !bounds[2].empty() && bounds[2] != "1"))
      refuse(name, "has a range with a step");
    const auto bound = [&](std::string_view text, std::int64_t open) {
      return text.empty() ? open : std::clamp<std::int64_t>(position(text, length, name), 0, length);
    };
    const std::int64_t start = bound(bounds[0], 0);
    part.box.start.push_back(start);
    part.box.count.push_back(std::max<std::int64_t>(bound(bounds[1], length) - start, 0));
    part.shape.push_back(part.box.count.back());
  }
  return part;
}

}  // namespace shardwave
