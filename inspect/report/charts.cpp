#include "shardwave/inspect/report/charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "shardwave/dataio/core/json.h"
#include "shardwave/inspect/statistics/distribution.h"

namespace shardwave {
namespace {

constexpr double kLeft = 44;
constexpr double kRight = 328;
constexpr double kTop = 8;
constexpr double kBottom = 150;

std::string pixels(double position) { return fmt::format("{:.1f}", position); }

std::string short_number(double number) {
  if (std::abs(number) >= 1e6 && std::abs(number) < 1e9) return fmt::format("{:.4g}M", number / 1e6);
  if (std::abs(number) >= 1e4 && std::abs(number) < 1e6) return fmt::format("{:.4g}k", number / 1e3);
  return fmt::format("{:.4g}", number + 0.0);
}

Html label(double x, double y, const char* anchor, const std::string& text) {
  return Html::tag("text", {{"x", pixels(x)}, {"y", pixels(y)}, {"text-anchor", anchor}}, text);
}

/// Maps values onto a stretch of pixels.
class Axis {
 public:
  Axis(double least, double most, double from, double to, bool is_logarithmic = false)
      : is_logarithmic_(is_logarithmic), least_(scaled(least)), most_(scaled(most)), from_(from), to_(to) {
    if (most_ - least_ > 1e-6 * std::abs(most_)) return;
    const double room = most_ == 0 ? 1 : std::abs(most_) / 2;
    least_ -= least_ == 0 ? 0 : room;
    most_ += room;
  }

  double operator()(double value) const {
    return std::lerp(from_, to_, (scaled(value) - least_) / (most_ - least_));
  }

  std::vector<double> ticks(double least_step = 0) const {
    const double step = round_step(std::max((most_ - least_) / 5, is_logarithmic_ ? 1 : least_step));
    std::vector<double> ticks;
    for (int i = 0; i <= 5; ++i) {
      const double tick = (std::ceil(least_ / step) + i) * step;
      if (tick <= most_) ticks.push_back(is_logarithmic_ ? std::pow(10, tick) : tick);
    }
    return ticks;
  }

 private:
  /// Held within what a difference can take.
  double scaled(double value) const {
    return is_logarithmic_ ? std::log10(value) : std::clamp(value, -1e300, 1e300);
  }

  bool is_logarithmic_;
  double least_;
  double most_;
  double from_;
  double to_;
};

Html frame(const Axis& y, double least_step, const Html& content) {
  Html grid;
  for (const double tick : y.ticks(least_step)) {
    grid +=
        Html::tag("path", {{"class", "grid"}, {"d", fmt::format("M{} {:.1f}H{}", kLeft, y(tick), kRight)}});
    grid += label(kLeft - 5, y(tick) + 3, "end", short_number(tick));
  }
  return Html::tag("svg", {{"viewBox", "0 0 344 170"}, {"role", "img"}}, grid + content);
}

struct Bar {
  double value = 0;
  std::string tip;
};

/// `marks` are labels, each at so many bars from the left.
Html bars_chart(const std::vector<Bar>& bars, const std::vector<std::pair<double, std::string>>& marks,
                double least_step) {
  const auto [least, most] = std::ranges::minmax(bars, {}, &Bar::value);
  const Axis x(0, static_cast<double>(bars.size()), kLeft, kRight);
  const Axis y(std::min(0.0, least.value), std::max(0.0, most.value), kBottom, kTop);
  const double width = x(1) - x(0);
  Html content;
  for (std::size_t i = 0; i < bars.size(); ++i) {
    // One row among millions still shows.
    const double height = bars[i].value == 0 ? 0 : std::max(1.0, std::abs(y(bars[i].value) - y(0)));
    content += Html::tag("rect",
                         {{"class", "first"},
                          {"x", fmt::format("{:.2f}", x(static_cast<double>(i)) + (0.06 * width))},
                          {"y", pixels(bars[i].value < 0 ? y(0) : y(0) - height)},
                          {"width", fmt::format("{:.2f}", 0.88 * width)},
                          {"height", pixels(height)}},
                         tag("title", bars[i].tip));
  }
  for (std::size_t i = 0; i < marks.size(); i += 1 + (marks.size() / 9))
    content += label(x(marks[i].first), kBottom + 14, "middle", marks[i].second);
  return frame(y, least_step, content);
}

Html draw_curve(const Curve& curve, const Axis& x, const Axis& y, const char* style, bool has_dots) {
  struct Bin {
    double steps = 0;
    double sum = 0;
    double count = 0;
    double least = HUGE_VAL;
    double most = -HUGE_VAL;
    bool is_broken = false;
  };
  std::map<long, Bin> bins;
  for (const auto& [step, value] : curve) {
    Bin& bin = bins[std::lround(x(step))];
    if (!std::isfinite(value)) {
      bin.is_broken = true;
      continue;
    }
    bin = {bin.steps + step,           bin.sum + value,           bin.count + 1,
           std::min(bin.least, value), std::max(bin.most, value), bin.is_broken};
  }
  std::string line;
  std::string band;
  Html marks;
  for (const auto& [pixel, bin] : bins) {
    if (bin.is_broken) {
      marks += Html::tag("rect", {{"class", "broken"},
                                  {"x", std::to_string(pixel - 1)},
                                  {"y", "0"},
                                  {"width", "2"},
                                  {"height", "8"}});
    }
    if (bin.count == 0) continue;
    const double step = bin.steps / bin.count;
    const double mean = bin.sum / bin.count;
    line += fmt::format("{:.1f},{:.1f} ", x(step), y(mean));
    if (bin.count > 1) band += fmt::format("M{} {:.1f}h1V{:.1f}h-1z", pixel, y(bin.most), y(bin.least));
    if (bins.size() == 1 || (has_dots && bins.size() <= 40)) {
      marks += Html::tag("circle", {{"cx", pixels(x(step))}, {"cy", pixels(y(mean))}, {"r", "2.6"}},
                         tag("title", fmt::format("step {:.0f}: {:.5g}", step, mean)));
    }
  }
  return Html::tag("g", {{"class", style}},
                   Html::tag("path", {{"class", "band"}, {"d", band}}) +
                       Html::tag("polyline", {{"class", "curve"}, {"points", line}}) + marks);
}

}  // namespace

Html histogram_chart(const Json& distribution, const std::string& unit) {
  const std::vector<double> edges = distribution["histogram"]["edges"];
  std::vector<Bar> bars;
  for (const Json& count : distribution["histogram"]["counts"]) {
    bars.push_back({count, fmt::format("{:.6g} to {:.6g} {}: {}", edges[bars.size()], edges[bars.size() + 1],
                                       unit, to_text(count))});
  }
  std::vector<std::pair<double, std::string>> marks;
  marks.reserve(edges.size());
  for (const double edge : edges) marks.emplace_back(static_cast<double>(marks.size()), short_number(edge));
  return bars_chart(bars, marks, 1);
}

Html bar_chart(const std::vector<double>& values, const std::string& item) {
  std::vector<Bar> bars;
  std::vector<std::pair<double, std::string>> marks;
  for (std::size_t i = 0; i < values.size(); ++i) {
    bars.push_back({values[i], fmt::format("{} {}: {:.5g}", item, i, values[i])});
    marks.emplace_back(static_cast<double>(i) + 0.5, std::to_string(i));
  }
  return bars_chart(bars, marks, 0);
}

Html curve_chart(const Curve& training, const Curve& validation) {
  double last_step = 1;
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  for (const Curve* curve : {&training, &validation}) {
    for (const auto& [step, value] : *curve) {
      last_step = std::max(last_step, step);
      if (!std::isfinite(value)) continue;
      least = std::min(least, value);
      most = std::max(most, value);
    }
  }
  if (least > most) least = most = 0;
  const bool is_logarithmic = least > 0 && most > 100 * least;
  const Axis x(0, last_step, kLeft, kRight);
  const Axis y(least, most, kBottom, kTop, is_logarithmic);
  Html content = draw_curve(training, x, y, "first", false) + draw_curve(validation, x, y, "second", true);
  for (const double tick : x.ticks(1)) content += label(x(tick), kBottom + 14, "middle", short_number(tick));
  return frame(y, 0, content);
}

}  // namespace shardwave
