#pragma once

#include "shardwave/cli/terminal/arguments.h"
#include "shardwave/inspect/verify/verify.h"

namespace shardwave::cli {

/// What `verify` and `report` check.
void declare_checks(Arguments& arguments, VerifyOptions& options);

}  // namespace shardwave::cli
