#include "shardwave/dataio/remote/documents.h"

#include <fmt/core.h>

#include <utility>

namespace shardwave {

std::optional<Document> fetch_document(const Url& subject, const ApiCall& call) {
  constexpr std::size_t kMostBytes = 32U << 20U;
  Requests requests(subject, call);
  while (true) {
    std::string body;
    const HttpResponse response =
        requests.get({"Accept-Encoding: identity"}, [&](const HttpResponse& /*head*/, Bytes piece) {
          return body.append(text_of(piece)).size() <= kMostBytes;
        });
    if (body.size() > kMostBytes) {
      throw IoError({.file = subject.text()},
                    fmt::format("its server describes it in a page of more than {} MiB", kMostBytes >> 20U),
                    "check the endpoint and any proxy");
    }
    if (response.is_success() && response.fault == HttpFault::kNone)
      return Document{std::move(body), response.header("link")};
    if (subject.is_s3() && (response.status == 404 || response.status == 405 || response.status == 501))
      return std::nullopt;
    requests.back_off(response);
  }
}

}  // namespace shardwave
