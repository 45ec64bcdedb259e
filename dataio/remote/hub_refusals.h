#pragma once

#include "shardwave/dataio/remote/http.h"
#include "shardwave/dataio/remote/url.h"

namespace shardwave {

/// The IoError for an answer of the hub that another attempt would not change. `finding` describes it.
[[noreturn]] void throw_hub_refusal(const Url& object, const HttpResponse& response, bool has_token,
                                    const std::string& finding);

}  // namespace shardwave
