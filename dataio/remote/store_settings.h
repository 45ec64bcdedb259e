#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/remote/url.h"

namespace shardwave {

struct AwsCredentials {
  std::string key_id;
  std::string secret;
  std::string session_token;
  bool operator==(const AwsCredentials&) const = default;
};

/// How to reach one bucket or host. docs/object-stores.md says where each setting comes from.
struct StoreSettings {
  std::string ca_bundle;
  int attempts = 10;
  std::chrono::milliseconds patience = std::chrono::seconds(30);
  /// Of s3, where unset means AWS itself, or of the hub.
  std::optional<Url> endpoint;
  /// Empty: requests to the hub are anonymous.
  std::string hub_token;

  // The rest is for s3 alone.
  /// Unset: requests are not signed.
  std::optional<AwsCredentials> credentials;
  /// The session token of keys in the variables that have expired.
  std::string expired_token;
  std::string region = "us-east-1";
  /// "path", "virtual", or anything else for the one that suits the endpoint and the bucket.
  std::string addressing_style;

  /// Where requests for the object go, with the path encoded. On the hub, its URL names a commit.
  Url address_of(const Url& object) const;
};

/// Gives a variable's value, or nothing if it is not set.
using Environment = std::function<std::string(const char*)>;

/// From the variables and, for s3, AWS's two files, or the hub's file of the token. Throws UsageError, which
/// repeats no secret. A credential_process whose last keys were `rejected` is run again.
StoreSettings read_store_settings(const Url& object, const Environment& environment = text_from_environment,
                                  const std::optional<AwsCredentials>& rejected = {});

/// Whether it can stand in a host's name and in a header.
bool is_region_name(const std::string& text);

}  // namespace shardwave
