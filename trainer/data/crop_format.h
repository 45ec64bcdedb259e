#pragma once

#include "shardwave/loaders/loader.h"
#include "shardwave/trainer/recipes/recipe_config.h"

namespace shardwave {

/// Of a loader that was made with `options`.
CropFormat crop_format_of(const Loader& loader, const LoaderOptions& options);

/// Of `column`, in frames per second, if it has one.
std::optional<double> rate_of(const CropFormat& crops, const std::string& column);

Json to_json(const CropFormat& crops);
CropFormat crop_format_from(const Json& json);

}  // namespace shardwave
