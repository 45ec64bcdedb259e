#pragma once

#include <optional>
#include <string>

#include "shardwave/dataio/remote/requests.h"

namespace shardwave {

/// An answer of a server's API, such as a page of a listing.
struct Document {
  std::string body;
  /// The header that names further pages.
  std::string link;
};

/// Asks about `subject`, with retries. Empty if a bucket or its API is not there. Throws IoError otherwise,
/// also for a body of more than 32 MiB.
std::optional<Document> fetch_document(const Url& subject, const ApiCall& call);

}  // namespace shardwave
