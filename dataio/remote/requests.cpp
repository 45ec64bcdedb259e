#include "shardwave/dataio/remote/requests.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <initializer_list>
#include <map>
#include <mutex>
#include <random>
#include <set>
#include <thread>
#include <utility>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/core/this_process.h"
#include "shardwave/dataio/remote/asked_wait.h"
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

Requests::Requests(Url object) : object_(std::move(object)), settings_(settings_for(object_)) {}

void Requests::forget_settings(const Url& object) {
  with_origins([&](Origins& origins) {
    origins.settings.erase(object.origin());
    origins.have_answered.erase(object.origin());
  });
}

HttpResponse Requests::get(const std::vector<std::string>& headers, const TakeBody& take) {
  Throttle::Turn turn(*with_origins(
      [&](Origins& origins) { return &origins.throttles.try_emplace(object_.origin()).first->second; }));
  HttpResponse response = get_following(headers, take);
  if (response.status == 429 || response.status == 503) {
    // Each request that meets a longer wait fails with it, so none must be held back.
    const double asked_s = asked_wait_s(response);
    turn.note_refusal(std::chrono::duration<double>(asked_s > kLongestAskedS ? 0 : asked_s));
  }
  return response;
}

HttpResponse Requests::get_following(const std::vector<std::string>& headers, const TakeBody& take) {
  HttpResponse response = get_signed(headers, take);
  // Once for the region, and twice for the keys: those that another thread took up may have expired too.
  for (int i = 0; i < 3 && adapt_to(response); ++i) response = get_signed(headers, take);
  if (response.status != 0)
    with_origins([&](Origins& origins) { origins.have_answered.insert(object_.origin()); });

  constexpr int kMostRedirects = 10;
  bool is_secure = settings_.address_of(object_).scheme == "https";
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
    response = http_get({location, headers, settings_.ca_bundle, settings_.patience}, take);
  }
  return response;
}

HttpResponse Requests::get_signed(const std::vector<std::string>& headers, const TakeBody& take) const {
  const Url address = settings_.address_of(object_);
  HttpRequest request{address.text(), headers, settings_.ca_bundle, settings_.patience};
  if (settings_.credentials) {
    std::ranges::move(signing_headers(address, *settings_.credentials, settings_.region, std::time(nullptr)),
                      std::back_inserter(request.headers));
  }
  return http_get(request, take);
}

/// Whether the settings have changed, so that another request may fare better.
bool Requests::adapt_to(const HttpResponse& response) {
  if (!object_.is_s3() || response.status < 300) return false;
  if (const std::string region = region_in(response); !region.empty() && region != settings_.region) {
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
        is_unknown ? "check the URL, the network and, for s3, AWS_ENDPOINT_URL"
                   : "check the store and run the same command again, or raise AWS_MAX_ATTEMPTS");
  }
  const double asked_s = asked_wait_s(failed);
  if (asked_s > kLongestAskedS) {
    throw IoError(
        {.file = object_.text()},
        fmt::format("cannot be read: {}, and asks for a wait of {:.0f} s", description_of(failed), asked_s),
        "run the same command again after that; shardwave waits for an hour at most");
  }
  std::this_thread::sleep_for(pause_after(failures_, asked_s));
}

void Requests::throw_refusal(const HttpResponse& response) const {
  const Place place{.file = object_.text()};
  const std::string finding = "cannot be read: " + description_of(response);
  const std::string code = code_in(response);
  if (response.fault == HttpFault::kUntrusted)
    throw IoError(place, finding,
                  "check the host's name, or name its authority's certificate in AWS_CA_BUNDLE");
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
  throw AccessDenied(place, finding,
                     settings_.credentials
                         ? "check the URL, and that these credentials may read it"
                         : "the request was anonymous, so check the URL, or set AWS_PROFILE, or "
                           "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
}

}  // namespace shardwave
