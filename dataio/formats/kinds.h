#pragma once

#include <optional>

#include "shardwave/dataio/formats/source.h"

// The kinds of source, in the order in which they are asked. Each returns nothing for a candidate that is not
// of its kind, and throws for one that is but cannot be used.
namespace shardwave {

/// A dataset.json, a folder with one in it, or another JSON file that describes splits.
std::optional<Source> recognise_described(const Candidate& candidate, const OpenOptions& options);
std::optional<Source> recognise_hdf5(const Candidate& candidate, const OpenOptions& options);
/// A .npy file with a row for each clip.
std::optional<Source> recognise_npy(const Candidate& candidate, const OpenOptions& options);
std::optional<Source> recognise_tars(const Candidate& candidate, const OpenOptions& options);
std::optional<Source> recognise_manifest(const Candidate& candidate, const OpenOptions& options);
/// Any other folder, and any other file, is taken for audio, unless it holds arrays or only text.
std::optional<Source> recognise_audio(const Candidate& candidate, const OpenOptions& options);

class FolderListing;
/// Gives the splits of a folder to a source that was made from its `listing`.
Source with_splits_of(Source source, const std::string& folder, const FolderListing& listing,
                      const OpenOptions& options);

}  // namespace shardwave
