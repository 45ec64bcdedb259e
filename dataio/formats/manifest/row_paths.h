#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/formats/manifest/manifest_audio.h"
#include "shardwave/dataio/table/metas.h"

namespace shardwave {

/// The path or id that a value gives, less SpeechBrain's "{data_root}/" or "$data_root/". Empty for none.
std::string name_in(const Json& value);

/// Whether a path starts with such a placeholder.
bool has_root_placeholder(std::string_view path);

/// Each row's path is in the first of `fields` that it fills. It has no spans.
ManifestAudio audio_in_fields(const std::shared_ptr<const Metas>& metas,
                              const std::vector<std::string>& fields);

}  // namespace shardwave
