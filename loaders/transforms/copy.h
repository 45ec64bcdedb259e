#pragma once

#include "shardwave/loaders/transforms/built_in.h"

namespace shardwave::transforms {

struct CopyOptions {
  static constexpr const char* kName = "copy";

  std::string column;
  std::string to = "clean";
};

OptionTable options_of(CopyOptions& options);

/// Keeps a column as it is now under another name, such as the clean target for what follows.
TransformPtr copy(CopyOptions options);

}  // namespace shardwave::transforms
