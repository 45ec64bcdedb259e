#pragma once

#include <optional>
#include <string>

#include "shardwave/dataio/remote/store_settings.h"

namespace shardwave {

/// The keys that a profile's `command` prints. It is run again only once they have expired or are the
/// `rejected` ones. Throws IoError, which names `setting` and repeats neither the command nor its output.
AwsCredentials keys_from_process(const std::string& command, const std::string& setting,
                                 const std::optional<AwsCredentials>& rejected);

}  // namespace shardwave
