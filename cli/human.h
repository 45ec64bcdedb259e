#pragma once

// The commands word sizes, times and counts as the libraries' reports do.
#include "shardwave/dataio/core/human.h"  // IWYU pragma: export
