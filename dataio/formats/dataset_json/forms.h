#pragma once

#include <filesystem>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/table/format.h"

// The two JSON files that describe splits. docs/dataset-json.md has both. `document` came from `file`.
namespace shardwave {

/// Our own, written by hand or by `prepare`.
Source dataset_json_source(const Json& document, const std::filesystem::path& file,
                           const OpenOptions& options, OpenParent open_other);

/// The dataset config of a latent-diffusion trainer, with keys like "train_vae_memmap_filename".
bool is_trainer_json(const Json& document);
Source trainer_json_source(const Json& document, const std::filesystem::path& file,
                           const OpenOptions& options);

}  // namespace shardwave
