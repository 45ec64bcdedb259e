#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/formats/kaldi/kaldi_tables.h"
#include "shardwave/dataio/table/format.h"

namespace shardwave {

/// The topmost folders with a wav.scp among these relative paths, which are in byte order.
std::vector<KaldiFolder> kaldi_folders_among(std::span<const std::string_view> files);

/// Each of `folders`, which lie in `base`, is a split.
Source kaldi_source(const std::string& base, std::vector<KaldiFolder> folders, const OpenOptions& options);

}  // namespace shardwave
