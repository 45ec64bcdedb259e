#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "shardwave/dataio/labels/label_writer.h"
#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/metas.h"

namespace shardwave {

struct LabelRequest {
  /// The folder in which the names of the files start.
  std::filesystem::path folder;
  /// As in IndexRequest. `inputs` changes with the names of the files; their stamps are watched here.
  std::string kind;
  std::uint64_t inputs = 0;
  /// Reads the files, and returns the number of rows. It owns what it uses.
  std::function<std::uint64_t(LabelWriter&)> read;
};

/// Metas that are joined from several files. They are indexed when first used, so a job that wants only the
/// audio pays nothing for them. A file is looked up before its first label is given, and one that has changed
/// is an IoError. pick() throws the DataError of a damaged label, and row() leaves that label out.
std::shared_ptr<const Metas> open_labels(LabelRequest request, const OpenOptions& options);

}  // namespace shardwave
