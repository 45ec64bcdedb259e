#include "shardwave/dataio/remote/asked_wait.h"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/remote/curl_library.h"

namespace shardwave {
namespace {

/// From a number of seconds, a date, or a time since 1970. Times count by the server's clock.
std::optional<double> seconds_until(const std::string& value, const HttpResponse& response) {
  constexpr double kYear2001 = 1e9;
  if (value.empty()) return std::nullopt;
  std::optional<double> seconds = parse_number(value);
  if (seconds && !std::isfinite(*seconds)) return std::nullopt;
  if (seconds && *seconds < kYear2001) return seconds;
  if (seconds > 1000 * kYear2001) *seconds /= 1000;  // Some count in milliseconds.
  if (!seconds) seconds = static_cast<double>(curl().getdate(value.c_str(), nullptr));
  if (*seconds < 0) return std::nullopt;
  const std::time_t sent = curl().getdate(response.header("date").c_str(), nullptr);
  return *seconds - static_cast<double>(sent < 0 ? std::time(nullptr) : sent);
}

/// The text after `name` and an equals sign, in a list parted by semicolons or commas.
std::string parameter_in(std::string_view list, std::string_view name) {
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find_first_of(";,"));
    list.remove_prefix(std::min(list.size(), item.size() + 1));
    const std::size_t sign = item.find('=');
    if (sign != std::string_view::npos && trimmed(item.substr(0, sign)) == name)
      return std::string(trimmed(item.substr(sign + 1)));
  }
  return "";
}

/// The quotas that a server tells of. Many do so in every answer.
class Quotas {
 public:
  explicit Quotas(const HttpResponse& response) : response_(response) {}

  void add(const std::string& remaining, const std::string& reset) {
    const std::optional<double> seconds = seconds_until(reset, response_);
    if (!seconds) return;
    if (parse_number(remaining) == 0.0) spent_s_ = std::max({spent_s_, 0.0, *seconds});
    soonest_s_ = std::min(soonest_s_, *seconds);
    tells_remaining_ = tells_remaining_ || !remaining.empty();
  }

  double spent_s() const { return spent_s_; }

  double wait_s() const {
    if (spent_s_ >= 0) return spent_s_;
    return (response_.status == 429 || !tells_remaining_) && std::isfinite(soonest_s_) ? soonest_s_ : 0;
  }

 private:
  const HttpResponse& response_;
  /// Negative while none is spent.
  double spent_s_ = -1;
  double soonest_s_ = HUGE_VAL;
  bool tells_remaining_ = false;
};

Quotas quotas_in(const HttpResponse& response) {
  Quotas quotas(response);
  // As in `"api";r=0;t=55, "day";r=9;t=800`, or in the older `limit=100, remaining=0, reset=55`.
  const std::string header = lower_case(response.header("ratelimit"));
  quotas.add(parameter_in(header, "remaining"), parameter_in(header, "reset"));
  for (std::string_view rest = header; !rest.empty();) {
    const std::string_view policy = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(rest.size(), policy.size() + 1));
    quotas.add(parameter_in(policy, "r"), parameter_in(policy, "t"));
  }
  for (const std::string prefix : {"ratelimit-", "x-ratelimit-", "x-rate-limit-"})
    quotas.add(response.header(prefix + "remaining"), response.header(prefix + "reset"));
  return quotas;
}

}  // namespace

double asked_wait_s(const HttpResponse& response) {
  if (const std::optional<double> seconds = seconds_until(response.header("retry-after"), response))
    return std::max(*seconds, 0.0);
  if (response.status != 429 && response.status != 503) return 0;
  return std::max(quotas_in(response).wait_s(), 0.0);
}

double spent_quota_wait_s(const HttpResponse& response) {
  return std::max(quotas_in(response).spent_s(), 0.0);
}

}  // namespace shardwave
