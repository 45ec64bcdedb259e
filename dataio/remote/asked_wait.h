#pragma once

#include "shardwave/dataio/remote/http.h"

namespace shardwave {

/// The seconds for which a refusal asks us to stay away, by Retry-After or the headers of rate limits. 0 if
/// it does not say.
double asked_wait_s(const HttpResponse& response);

}  // namespace shardwave
