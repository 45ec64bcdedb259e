#include "shardwave/dataio/remote/store_settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <initializer_list>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/remote/aws_file.h"
#include "shardwave/dataio/remote/credential_process.h"
#include "shardwave/dataio/remote/hub_url.h"

namespace shardwave {
namespace {

/// A value, with the name of the variable or key that gave it.
struct Given {
  std::string value;
  std::string name;
};

std::string value_in(const AwsSection& section, const std::string& key) {
  const auto found = section.find(key);
  return found == section.end() ? "" : found->second;
}

/// `place` names where the three came from.
std::optional<AwsCredentials> checked(AwsCredentials given, const std::string& place) {
  if (given.key_id.empty() && given.secret.empty()) return std::nullopt;
  if (given.key_id.empty() || given.secret.empty()) {
    throw UsageError({}, fmt::format("{} has only one of aws_access_key_id and aws_secret_access_key", place),
                     "give both, or neither");
  }
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  if (!std::ranges::all_of(given.key_id + given.session_token, is_visible)) {
    throw UsageError({},
                     fmt::format("the access key or session token in {} has blanks or odd characters", place),
                     "copy it again");
  }
  return given;
}

/// The variables, and behind them the chosen profile.
class Sources {
 public:
  Sources(const Environment& environment, bool with_files) : environment_(environment) {
    if (with_files) read_files();
  }

  Given find(std::initializer_list<const char*> variables, const std::string& key = "") const {
    for (const char* name : variables) {
      if (std::string value(trimmed(environment_(name))); !value.empty()) return {std::move(value), name};
    }
    const std::string own = value_in(keys_, key);
    return {own.empty() ? value_in(config_, key) : own,
            fmt::format("{} in the AWS profile '{}'", key, profile_)};
  }

  std::optional<AwsCredentials> credentials(const std::optional<AwsCredentials>& rejected) const {
    const std::string anonymous = lower_case(find({"AWS_NO_SIGN_REQUEST"}).value);
    if (anonymous == "1" || anonymous == "true" || anonymous == "yes") return std::nullopt;
    if (auto found = checked({find({"AWS_ACCESS_KEY_ID"}).value, find({"AWS_SECRET_ACCESS_KEY"}).value,
                              find({"AWS_SESSION_TOKEN"}).value},
                             "the environment"))
      return found;
    refuse_key("role_arn");
    if (auto found = keys_in(keys_)) return found;
    if (const Given process = find({}, "credential_process"); !process.value.empty())
      return checked(keys_from_process(process.value, process.name, rejected), process.name);
    if (auto found = keys_in(config_)) return found;
    for (const char* key : {"sso_session", "sso_start_url"}) refuse_key(key);
    return std::nullopt;
  }

  std::string with_home(const std::string& path) const {
    return path.starts_with("~/") ? environment_("HOME") + path.substr(1) : path;
  }

 private:
  std::optional<AwsCredentials> keys_in(const AwsSection& section) const {
    return checked({value_in(section, "aws_access_key_id"), value_in(section, "aws_secret_access_key"),
                    value_in(section, "aws_session_token")},
                   fmt::format("the AWS profile '{}'", profile_));
  }

  void read_files() {
    const auto path_of = [&](const char* variable, const char* usual) {
      const std::string named = environment_(variable);
      return with_home(named.empty() ? usual : named);
    };
    const std::string keys_path = path_of("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
    const std::string config_path = path_of("AWS_CONFIG_FILE", "~/.aws/config");
    auto keys = read_aws_file(keys_path);
    auto config = read_aws_file(config_path);
    const Given chosen = find({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"});
    profile_ = chosen.value.empty() ? "default" : chosen.value;
    const std::string section = "profile " + profile_;
    if (profile_ != "default" && !keys.contains(profile_) && !config.contains(section)) {
      throw UsageError(
          {}, fmt::format("{} names '{}', which is no profile", chosen.name, profile_),
          fmt::format("add [{}] to {}, or [{}] to {}", profile_, keys_path, section, config_path));
    }
    keys_ = keys[profile_];
    config_ = config[section];
    if (profile_ == "default") config_.merge(config["default"]);
    const std::string own = value_in(config["services " + find({}, "services").value], "s3.endpoint_url");
    if (!own.empty()) keys_["endpoint_url"] = own;
  }

  void refuse_key(const char* key) const {
    if (const Given given = find({}, key); !given.value.empty()) {
      throw UsageError({}, fmt::format("{} is not supported", given.name),
                       fmt::format("set AWS_PROFILE to a new profile with the line: credential_process = aws "
                                   "configure export-credentials --profile {} --format process",
                                   profile_));
    }
  }

  const Environment& environment_;
  std::string profile_;
  AwsSection keys_;
  AwsSection config_;
};

std::optional<double> number_in(const Given& given, double least, bool is_whole) {
  if (given.value.empty()) return std::nullopt;
  const std::optional<double> number = parse_number(given.value);
  if (number && *number >= least && *number <= 1e6 && (!is_whole || *number == std::floor(*number)))
    return number;
  throw UsageError({}, fmt::format("{} cannot be '{}'", given.name, excerpt(given.value)),
                   fmt::format("give a {}number from {} on", is_whole ? "whole " : "", least));
}

std::optional<Url> endpoint_in(const Given& given) {
  if (given.value.empty()) return std::nullopt;
  try {
    if (Url endpoint = parse_url(given.value); endpoint.is_web()) return endpoint;
  } catch (const UsageError&) {  // NOLINT(bugprone-empty-catch): the message below names the setting.
  }
  throw UsageError({}, fmt::format("{} is no plain http or https URL", given.name),
                   "write it like https://host:9000, without a user or a query string");
}

/// From where the hub's own tools take it.
std::string hub_token_in(const Sources& sources) {
  const std::string disabled = lower_case(sources.find({"HF_HUB_DISABLE_IMPLICIT_TOKEN"}).value);
  if (disabled == "1" || disabled == "true" || disabled == "yes" || disabled == "on") return "";
  Given token = sources.find({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  if (token.value.empty()) {
    const auto path_of = [&](const char* variable, const std::string& usual) {
      const std::string named = sources.find({variable}).value;
      return sources.with_home(named.empty() ? usual : named);
    };
    const std::string home = path_of("HF_HOME", path_of("XDG_CACHE_HOME", "~/.cache") + "/huggingface");
    token.name = path_of("HF_TOKEN_PATH", home + "/token");
    std::ifstream file(token.name);
    std::getline(file >> std::ws, token.value);
    token.value = std::string(trimmed(token.value));
  }
  if (std::ranges::all_of(token.value, [](char c) { return c > ' ' && c <= '~'; })) return token.value;
  throw UsageError({}, fmt::format("the token in {} has blanks or odd characters", token.name),
                   "copy it again");
}

}  // namespace

Url StoreSettings::address_of(const Url& object) const {
  if (object.is_hub()) {
    const HubUrl parts(object);
    Url address = endpoint.value_or(Url{});
    address.path += fmt::format("/datasets/{}/resolve/{}{}", parts.repository,
                                percent_encoded(parts.revision, ""), percent_encoded(parts.path, "/"));
    return address;
  }
  // Not the plus, which S3 would take for a blank.
  if (!object.is_s3())
    return {object.scheme, object.authority, percent_encoded(object.path, "/%!$&'()*,;=:@")};
  Url address = endpoint.value_or(
      Url{"https", fmt::format("s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : "")});
  // AWS's certificate does not cover a bucket with a dot.
  const bool suits_a_host = !endpoint && object.authority.find_first_not_of(
                                             "abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
  if (addressing_style == "virtual" || (suits_a_host && addressing_style != "path")) {
    address.authority = object.authority + '.' + address.authority;
  } else {
    address.path += '/' + object.authority;
  }
  address.path += percent_encoded(object.path, "/");
  return address;
}

bool is_region_name(const std::string& text) {
  return !text.empty() &&
         lower_case(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == std::string::npos;
}

StoreSettings read_store_settings(const Url& object, const Environment& environment,
                                  const std::optional<AwsCredentials>& rejected) {
  const Sources sources(environment, object.is_s3());
  StoreSettings settings;
  settings.ca_bundle = sources.with_home(sources.find({"AWS_CA_BUNDLE"}, "ca_bundle").value);
  if (settings.ca_bundle.empty())
    settings.ca_bundle = sources.find({"CURL_CA_BUNDLE", "SSL_CERT_FILE"}).value;
  if (const auto attempts = number_in(sources.find({"AWS_MAX_ATTEMPTS"}, "max_attempts"), 1, true))
    settings.attempts = static_cast<int>(*attempts);
  if (const auto seconds = number_in(sources.find({"SHARDWAVE_HTTP_TIMEOUT"}), 0.01, false))
    settings.patience = std::chrono::milliseconds(std::llround(*seconds * 1000));
  if (object.is_hub()) {
    settings.endpoint = endpoint_in(sources.find({"HF_ENDPOINT"})).value_or(Url{"https", "huggingface.co"});
    settings.hub_token = hub_token_in(sources);
  }
  if (!object.is_s3()) return settings;

  settings.credentials = sources.credentials(rejected);
  settings.endpoint = endpoint_in(sources.find({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}, "endpoint_url"));
  settings.addressing_style = sources.find({}, "s3.addressing_style").value;
  if (const Given region = sources.find({"AWS_REGION", "AWS_DEFAULT_REGION"}, "region");
      !region.value.empty()) {
    if (!is_region_name(region.value))
      throw UsageError({}, fmt::format("{} is no region's name", region.name), "write it like eu-west-1");
    settings.region = region.value;
  }
  return settings;
}

}  // namespace shardwave
