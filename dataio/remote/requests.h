#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/remote/http.h"
#include "shardwave/dataio/remote/store_settings.h"

namespace shardwave {

/// A store also says so of a missing object, to those who may not list the bucket.
class AccessDenied : public IoError {
 public:
  using IoError::IoError;
};

/// A question to the API of a bucket or of the hub.
struct ApiCall {
  /// From the bucket or the hub's endpoint on. Like the query, it is encoded.
  std::string path;
  std::string query;
};

/// The requests for one read of an object, or one question about it: their signatures, redirects and retries.
/// One thread at a time.
class Requests {
 public:
  explicit Requests(Url object, std::optional<ApiCall> call = {});

  /// One attempt. Credentials go only to the endpoint, and never to where a redirect leads.
  HttpResponse get(const std::vector<std::string>& headers, const TakeBody& take);

  /// After an attempt that has failed: pauses for the next, or throws IoError if there is to be none.
  void back_off(const HttpResponse& failed);

  /// An attempt that got on counts the failures afresh.
  void forgive() { failures_ = 0; }

  /// The next requests to the object's bucket or host read the variables and files again.
  static void forget_settings(const Url& object);

 private:
  Url address() const;
  HttpResponse get_from_hub(const std::vector<std::string>& headers, const TakeBody& take);
  HttpResponse get_first(const std::vector<std::string>& headers, const TakeBody& take);
  HttpResponse get_signed(const std::vector<std::string>& headers, const TakeBody& take) const;
  HttpResponse follow(HttpResponse response, const std::vector<std::string>& headers, const TakeBody& take,
                      const std::function<void(const std::string&)>& note_target = {}) const;
  HttpResponse send(HttpRequest request, const TakeBody& take) const;
  void note_wait(double seconds) const;
  bool adapt_to(const HttpResponse& response);
  bool renew_credentials(const HttpResponse& response);
  [[noreturn]] void throw_refusal(const HttpResponse& response) const;

  Url object_;
  std::optional<ApiCall> call_;
  StoreSettings settings_;
  int failures_ = 0;
};

}  // namespace shardwave
