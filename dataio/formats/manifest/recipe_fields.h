#pragma once

#include <string>
#include <vector>

#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/metas.h"

namespace shardwave {

/// `options`, with the fields and the unit that SpeechBrain's manifests and GigaSpeech imply, where the user
/// names none. `paths` are the fields with paths.
OpenOptions with_recipe_fields(OpenOptions options, const Metas& metas,
                               const std::vector<std::string>& paths);

}  // namespace shardwave
