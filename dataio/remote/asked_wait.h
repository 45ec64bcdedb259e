#pragma once

#include "shardwave/dataio/remote/http.h"

namespace shardwave {

/// The seconds for which a refusal asks us to stay away, by Retry-After or the headers of rate limits. 0 if
/// it does not say.
double asked_wait_s(const HttpResponse& response);

/// The seconds until a quota is renewed of which this answer, a success, took the last request. Else 0.
double spent_quota_wait_s(const HttpResponse& response);

}  // namespace shardwave
