#pragma once

#include <string>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/inspect/report/html.h"

namespace shardwave {

/// Of what describe_distribution() gave. `unit` follows the numbers.
Html histogram_chart(const Json& distribution, const std::string& unit);

/// A bar for each value, numbered from 0.
Html bar_chart(const std::vector<double>& values, const std::string& item);

struct CurvePoint {
  double step = 0;
  double value = 0;
};
using Curve = std::vector<CurvePoint>;

/// Either may be empty. A long curve is drawn as its means, in a band of its extremes, so that spikes stay
/// visible. Values that are not finite are marked in red.
Html curve_chart(const Curve& training, const Curve& validation);

}  // namespace shardwave
