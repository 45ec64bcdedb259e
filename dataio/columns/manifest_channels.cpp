#include "shardwave/dataio/columns/manifest_channels.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "shardwave/dataio/columns/time_span.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {

std::vector<int> selected_by_nemo(const Json& selector, int channels, const Place& place) {
  const std::string text = lower_case(trimmed(plain_text(selector)));
  if (is_missing_value(selector) || text.empty() || text == "none" || text == "nan") return {};
  if (text == "average") return channels > 1 ? std::vector{kMeanOfChannels} : std::vector<int>{};
  const std::vector<std::string> items = items_of_list(selector).value_or(std::vector{text});
  std::vector<int> order;
  for (const std::string& item : items) {
    const double number = parse_number(item).value_or(NAN);
    if (number != std::floor(number) || number < -channels || number >= channels) break;
    order.push_back(static_cast<int>(number < 0 ? number + channels : number));
  }
  if (order.empty() || order.size() < items.size() || order.size() > kMaxChannels) {
    throw DataError(place,
                    fmt::format("'{}' is {}, and the file has {} channel{}", kChannelSelectorField,
                                excerpt(text), channels, channels == 1 ? "" : "s"),
                    R"(write a channel's number from 0 on, a list of them, or "average")");
  }
  if (std::ranges::equal(order, std::views::iota(0, channels))) order.clear();
  return order;
}

}  // namespace shardwave
