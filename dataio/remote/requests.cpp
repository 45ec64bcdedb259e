#include "shardwave/dataio/remote/requests.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <initializer_list>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <set>
#include <thread>
#include <utility>

#include "shardwave/dataio/core/per_process.h"
#include "shardwave/dataio/core/recent.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/remote/asked_wait.h"
#include "shardwave/dataio/remote/hub_refusals.h"
#include "shardwave/dataio/remote/long_waits.h"
#include "shardwave/dataio/remote/signature.h"
#include "shardwave/dataio/remote/throttle.h"

namespace shardwave {
namespace {

/// What is known of each bucket and host.
struct Origins {
  std::mutex mutex;
  std::map<std::string, StoreSettings> settings;
  std::set<std::string> have_answered;
  std::map<std::string, Throttle> throttles;
};

/// Where the hub has last sent a request for one file. It may hold a signature, so it stays in memory.
struct RedirectTarget {
  std::mutex mutex;
  std::string location;
  bool is_served_by_hub = false;
};

std::shared_ptr<RedirectTarget> redirect_target_of(const std::string& address) {
  struct Targets {
    Recent<RedirectTarget> recent{1U << 15U};
  };
  return of_this_process<Targets>().recent.get(checksum(address),
                                               [] { return std::make_shared<RedirectTarget>(); });
}

constexpr double kLongestAskedS = 3600;

template <class Use>
auto with_origins(const Use& use) {
  auto& origins = of_this_process<Origins>();
  const std::scoped_lock lock(origins.mutex);
  return use(origins);
}

StoreSettings settings_for(const Url& object) {
  return with_origins([&](Origins& origins) {
    const auto known = origins.settings.find(object.origin());
    if (known != origins.settings.end()) return known->second;
    return origins.settings.emplace(object.origin(), read_store_settings(object)).first->second;
  });
}

/// The start of an element of S3's error. Empty if it has none.
std::string element_in(const HttpResponse& response, const std::string& name) {
  constexpr std::size_t kLongest = 256;
  const std::size_t tag = response.complaint.find('<' + name + '>');
  if (tag == std::string::npos) return "";
  const std::string rest = response.complaint.substr(tag + name.size() + 2, kLongest);
  return rest.substr(0, rest.find('<'));
}

/// The bucket's region, if the answer names it: in a header, an element, its message or its endpoint.
std::string region_in(const HttpResponse& response) {
  const auto word_after = [](const std::string& text, std::initializer_list<std::string_view> marks) {
    for (const std::string_view mark : marks) {
      if (const std::size_t at = text.rfind(mark); at != std::string::npos)
        return text.substr(at + mark.size(), text.find_first_of(".'&", at + mark.size()) - at - mark.size());
    }
    return std::string();
  };
  const std::string host = '.' + element_in(response, "Endpoint");
  for (const std::string& region :
       {response.header("x-amz-bucket-region"), element_in(response, "Region"),
        word_after(element_in(response, "Message"), {"expecting '", "expecting &apos;", "expecting &#39;"}),
        word_after(host, {".s3.dualstack.", ".s3.", ".s3-"})}) {
    if (is_region_name(region) && region != "amazonaws") return region;
  }
  return "";
}

/// S3's word for what went wrong. The rest of its answer repeats the request, with the key and the token.
std::string code_in(const HttpResponse& response) {
  const std::string code = element_in(response, "Code").substr(0, 64);
  return std::ranges::all_of(code, [](unsigned char c) { return std::isalpha(c) != 0; }) ? code : "";
}

std::string description_of(const HttpResponse& response) {
  if (response.fault != HttpFault::kNone) return response.fault_text;
  if (response.is_success()) return "the answer broke off";
  const std::string code = code_in(response);
  return fmt::format("the server answers {}{}{}", response.status, code.empty() ? "" : " ", code);
}

/// As opposed to keys that are good, but not for this object.
bool rejects_keys(const HttpResponse& response) {
  const std::string code = code_in(response);
  return code.find("Token") != std::string::npos || code.find("Expired") != std::string::npos ||
         code == "InvalidAccessKeyId";
}

bool is_about_credentials(const HttpResponse& response) {
  return response.status == 401 || response.status == 403 ||
         (response.status == 400 && rejects_keys(response));
}

/// The variables, less the keys among them while their session token is `expired`.
Environment without_expired_keys(const std::string& expired) {
  return [expired](const char* variable) {
    const std::string_view name = variable;
    const bool is_key =
        name == "AWS_ACCESS_KEY_ID" || name == "AWS_SECRET_ACCESS_KEY" || name == "AWS_SESSION_TOKEN";
    const bool is_hidden =
        is_key && !expired.empty() && trimmed(text_from_environment("AWS_SESSION_TOKEN")) == expired;
    return is_hidden ? std::string() : text_from_environment(variable);
  };
}

bool may_pass(const HttpResponse& response) {
  constexpr std::array kPassing{408, 429, 500, 502, 503, 504};
  if (response.fault != HttpFault::kNone)
    return response.fault == HttpFault::kUnreachable || response.fault == HttpFault::kBroken;
  return response.is_success() || std::ranges::count(kPassing, response.status) > 0 ||
         code_in(response) == "RequestTimeout";
}

/// Random, so that ranks that failed together do not come back together.
std::chrono::duration<double> pause_after(int failures, double asked_s) {
  constexpr double kLongestS = 20;
  std::random_device random;
  const double full_s = std::min(0.1 * (1U << std::min(failures - 1, 16)), kLongestS);
  const double drawn_s = std::uniform_real_distribution(full_s / 2, full_s)(random);
  return std::chrono::duration<double>(asked_s + drawn_s);
}

}  // namespace

Requests::Requests(Url object, std::optional<ApiCall> call)
    : object_(std::move(object)), call_(std::move(call)), settings_(settings_for(object_)) {}

void Requests::forget_settings(const Url& object) {
  with_origins([&](Origins& origins) {
    origins.settings.erase(object.origin());
    origins.have_answered.erase(object.origin());
  });
}

HttpResponse Requests::get(const std::vector<std::string>& headers, const TakeBody& take) {
  if (object_.is_hub() && !call_) return get_from_hub(headers, take);
  return follow(get_first(headers, take), headers, take);
}

Url Requests::address() const {
  if (!call_) return settings_.address_of(object_);
  Url address = object_.is_hub() ? settings_.endpoint.value_or(Url{})
                                 : settings_.address_of({object_.scheme, object_.authority});
  address.path += call_->path;
  if (address.path.empty()) address.path = "/";
  return address;
}

/// The hub counts each request for a file, but not those to the signed address that it redirects to.
HttpResponse Requests::get_from_hub(const std::vector<std::string>& headers, const TakeBody& take) {
  const std::shared_ptr<RedirectTarget> target = redirect_target_of(address().text());
  std::unique_lock lock(target->mutex);
  while (!target->location.empty()) {
    HttpResponse kept;
    kept.status = 302;
    kept.location = target->location;
    lock.unlock();
    HttpResponse response = follow(kept, headers, take);
    // Stores tell of an expired signature in various ways.
    if (response.status / 100 != 4 || may_pass(response)) return response;
    lock.lock();
    if (target->location == kept.location) target->location.clear();
  }
  // Other reads of the file wait until the hub has told where it is, unless it serves the file itself.
  if (target->is_served_by_hub) lock.unlock();
  HttpResponse response = get_first(headers, take);
  if (lock) target->is_served_by_hub = response.is_success();
  return follow(std::move(response), headers, take, [&](const std::string& location) {
    if (!lock) return;
    target->location = location;
    lock.unlock();
  });
}

HttpResponse Requests::get_first(const std::vector<std::string>& headers, const TakeBody& take) {
  HttpResponse response = get_signed(headers, take);
  // Once for the region, and twice for the keys: those that another thread took up may have expired too.
  for (int i = 0; i < 3 && adapt_to(response); ++i) response = get_signed(headers, take);
  if (response.status != 0)
    with_origins([&](Origins& origins) { origins.have_answered.insert(object_.origin()); });
  return response;
}

/// `note_target` gets each location before it is asked.
HttpResponse Requests::follow(HttpResponse response, const std::vector<std::string>& headers,
                              const TakeBody& take,
                              const std::function<void(const std::string&)>& note_target) const {
  constexpr int kMostRedirects = 10;
  const Url first = address();
  bool is_secure = first.scheme == "https";
  for (int redirects = 0; response.status / 100 == 3 && !response.location.empty(); ++redirects) {
    const std::string location = response.location;
    const bool stays_secure = lower_case(location).starts_with("https://");
    if (!stays_secure && (is_secure || !lower_case(location).starts_with("http://"))) {
      throw IoError({.file = object_.text()}, "is redirected to a less secure protocol",
                    "name the place that it leads to, if you trust that");
    }
    if (redirects == kMostRedirects)
      throw IoError({.file = object_.text()}, "is redirected without end", "check the URL and the server");
    is_secure = stays_secure;
    if (note_target) note_target(location);
    response = send({location, headers}, take);
  }
  return response;
}

HttpResponse Requests::get_signed(const std::vector<std::string>& headers, const TakeBody& take) const {
  const Url first = address();
  const std::string query = call_ ? call_->query : "";
  HttpRequest request{query.empty() ? first.text() : fmt::format("{}?{}", first.text(), query), headers};
  if (settings_.credentials) {
    std::ranges::move(
        signing_headers(first, *settings_.credentials, settings_.region, std::time(nullptr), query),
        std::back_inserter(request.headers));
  }
  return send(std::move(request), take);
}

HttpResponse Requests::send(HttpRequest request, const TakeBody& take) const {
  request.ca_bundle = settings_.ca_bundle;
  request.patience = settings_.patience;
  // The hub redirects to itself for small files and renamed datasets, and needs the token there too.
  const bool is_to_hub = object_.is_hub() && request.url.starts_with(address().origin() + '/');
  if (is_to_hub && !settings_.hub_token.empty())
    request.headers.push_back(fmt::format("Authorization: Bearer {}", settings_.hub_token));
  // It has one quota for its API and one for files, and neither holds for where it redirects to.
  const std::string quota =
      is_to_hub ? fmt::format("{} {}", address().origin(), call_ ? "api" : "files") : object_.origin();
  Throttle::Turn turn(
      *with_origins([&](Origins& origins) { return &origins.throttles.try_emplace(quota).first->second; }),
      [this](double seconds) { note_wait(seconds); });
  HttpResponse response = http_get(request, take);
  const bool is_refused = response.status == 429 || response.status == 503;
  const double asked_s = is_refused ? asked_wait_s(response) : (is_to_hub ? spent_quota_wait_s(response) : 0);
  // Each request that meets a longer wait fails with it, so none must be held back.
  if (is_refused || asked_s > 0)
    turn.note_refusal(std::chrono::duration<double>(asked_s > kLongestAskedS ? 0 : asked_s));
  return response;
}

void Requests::note_wait(double seconds) const {
  const bool is_anonymous = object_.is_hub() && settings_.hub_token.empty();
  note_asked_wait(address().authority, seconds, is_anonymous ? "with HF_TOKEN set, the limit is higher" : "");
}

/// Whether the settings have changed, so that another request may fare better.
bool Requests::adapt_to(const HttpResponse& response) {
  if (object_.is_web() || response.status < 300) return false;
  if (object_.is_hub()) {
    // A new login rewrites the token's file.
    if (response.status != 401) return false;
    const StoreSettings fresh = read_store_settings(object_);
    if (fresh.hub_token == settings_.hub_token ||
        fresh.address_of(object_).text() != settings_.address_of(object_).text())
      return false;
    settings_.hub_token = fresh.hub_token;
  } else if (const std::string region = region_in(response); !region.empty() && region != settings_.region) {
    settings_.region = region;
  } else if (!is_about_credentials(response) || !renew_credentials(response)) {
    return false;
  }
  with_origins([&](Origins& origins) { origins.settings[object_.origin()] = settings_; });
  return true;
}

/// Keys expire during a long run. Whatever renews them writes the file again, or is the credential_process.
bool Requests::renew_credentials(const HttpResponse& response) {
  const std::optional<AwsCredentials> rejected =
      rejects_keys(response) ? settings_.credentials : std::nullopt;
  // Nothing can renew the variables of a running process, so temporary keys there give way to the profile.
  const bool gives_way = rejected && !rejected->session_token.empty() &&
                         rejected->session_token == trimmed(text_from_environment("AWS_SESSION_TOKEN"));
  const std::string expired = gives_way ? rejected->session_token : settings_.expired_token;
  StoreSettings fresh;
  try {
    fresh = read_store_settings(object_, without_expired_keys(expired), rejected);
  } catch (const UsageError&) {
    if (gives_way) return false;  // The profile has no keys to offer, and the store's answer says more.
    throw;
  }
  const bool is_same_store =
      fresh.endpoint.value_or(Url{}).text() == settings_.endpoint.value_or(Url{}).text();
  if (!is_same_store || !fresh.credentials || fresh.credentials == settings_.credentials) return false;
  settings_.credentials = fresh.credentials;
  settings_.expired_token = expired;
  return true;
}

void Requests::back_off(const HttpResponse& failed) {
  if (!may_pass(failed)) throw_refusal(failed);
  // One that has never answered is more likely misspelt than down.
  constexpr int kAttemptsAtFirst = 3;
  const bool is_unknown =
      failed.fault == HttpFault::kUnreachable &&
      !with_origins([&](const Origins& origins) { return origins.have_answered.contains(object_.origin()); });
  if (++failures_ >= (is_unknown ? std::min(settings_.attempts, kAttemptsAtFirst) : settings_.attempts)) {
    // Not a TransientIoError, which would be tried as often again.
    throw IoError(
        {.file = object_.text()},
        fmt::format("cannot be read from {} in {} attempt{}: {}", settings_.address_of(object_).authority,
                    failures_, failures_ == 1 ? "" : "s", description_of(failed)),
        is_unknown ? "check the URL, the network and, for s3, AWS_ENDPOINT_URL, or for hf, HF_ENDPOINT"
                   : "check the store and run the same command again, or raise AWS_MAX_ATTEMPTS");
  }
  const double asked_s = asked_wait_s(failed);
  if (asked_s > kLongestAskedS) {
    throw IoError(
        {.file = object_.text()},
        fmt::format("cannot be read: {}, and asks for a wait of {:.0f} s", description_of(failed), asked_s),
        "run the same command again after that; shardwave waits for an hour at most");
  }
  note_wait(asked_s);
  std::this_thread::sleep_for(pause_after(failures_, asked_s));
}

void Requests::throw_refusal(const HttpResponse& response) const {
  const Place place{.file = object_.text()};
  const std::string finding =
      fmt::format("cannot be {}: {}", call_ ? "listed" : "read", description_of(response));
  const std::string code = code_in(response);
  if (response.fault == HttpFault::kUntrusted)
    throw IoError(place, finding,
                  "check the host's name, or name its authority's certificate in AWS_CA_BUNDLE");
  if (object_.is_hub()) throw_hub_refusal(object_, response, !settings_.hub_token.empty(), finding);
  if (code == "RequestTimeTooSkewed") throw IoError(place, finding, "set this machine's clock");
  if (!is_about_credentials(response))
    throw IoError(place, finding,
                  object_.is_s3() ? "check the URL, AWS_REGION and AWS_ENDPOINT_URL" : "check the URL");
  if (!code.empty() && code != "AccessDenied") {
    throw IoError(
        place, finding,
        "check the access key, its secret, the session token and the region; keys that expire are best "
        "given by a profile's credential_process");
  }
  if (!object_.is_s3())
    throw AccessDenied(place, finding, "check the URL; a private object needs s3:// and credentials");
  throw AccessDenied(
      place, finding,
      settings_.credentials
          ? fmt::format("check the URL, and that these credentials may {} it", call_ ? "list" : "read")
          : "the request was anonymous, so check the URL, or set AWS_PROFILE, or "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
}

}  // namespace shardwave
