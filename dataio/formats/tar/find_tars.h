#pragma once

#include <optional>
#include <vector>

#include "shardwave/dataio/formats/tar/listed_samples.h"
#include "shardwave/dataio/table/format.h"

namespace shardwave {

/// The tars that the user means: one, a pattern, those in a folder without audio, or those beside NeMo's
/// tarred manifest. Empty if the candidate is something else.
std::optional<TarFiles> find_tars(const Candidate& candidate, const OpenOptions& options);

/// Whether `path` is called as NeMo calls the manifest that it writes beside its tars.
bool is_tarred_manifest(const std::filesystem::path& path);

/// The manifests that `named`, a file or a pattern, stands for. If it is empty, NeMo's beside the tars.
std::vector<TarManifest> find_manifests(const TarFiles& tars, const std::string& named,
                                        const OpenOptions& options);

}  // namespace shardwave
