#pragma once

#include <string>

namespace shardwave::cli {

/// `given`, or for a bare name such as "codec-tiny" that is no file, the config that comes with the trainer.
/// A path never stands for one of those, since the user may have meant a copy with changes. Throws UsageError
/// for an unknown name, and IoError for a missing file that has the name of one.
std::string config_file_for(const std::string& given);

}  // namespace shardwave::cli
