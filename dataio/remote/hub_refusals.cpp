#include "shardwave/dataio/remote/hub_refusals.h"

#include <fmt/core.h>

#include "shardwave/dataio/core/error.h"

namespace shardwave {

// The hub's own message is not repeated, since a proxy may put the request into it.
void throw_hub_refusal(const Url& object, const HttpResponse& response, bool has_token,
                       const std::string& finding) {
  const Place place{.file = object.text()};
  const std::string code = response.header("x-error-code");
  const char* about_token =
      has_token ? "check that the token is valid and may read it" : "set HF_TOKEN or run `hf auth login`";
  if (code == "GatedRepo") {
    throw IoError(place, "is gated",
                  fmt::format("ask for access on the dataset's page on the hub, and {}", about_token));
  }
  if (code == "RevisionNotFound") {
    throw IoError(place, "the dataset has no such revision",
                  "name a branch, a tag or a commit after the @, with %2F for a slash; if the commit that "
                  "earlier jobs read is gone, run `shardwave index` on the dataset");
  }
  if (code == "EgressLimitReached")
    throw IoError(place, "the account has downloaded all that its plan allows",
                  "see its billing page on the hub");
  // The hub does not tell strangers whether a private dataset exists.
  if (code == "RepoNotFound" || response.status == 401) {
    throw IoError(place, "no such dataset, or it is private",
                  fmt::format("check its name, and {}", about_token));
  }
  throw IoError(place, finding,
                response.status == 403 ? about_token : "check the URL, HF_ENDPOINT and any proxy");
}

}  // namespace shardwave
