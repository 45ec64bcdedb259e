#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/columnar/values/columnar_file.h"

namespace shardwave::columnar {

/// The names in a path, joined by dots: "audio.bytes". Lists add nothing.
std::string dotted(const ValuePath& path);

/// For each dotted() path whose numbers stand for classes, their names.
using ClassNames = std::map<std::string, std::vector<std::string>>;

/// What Hugging Face's `datasets` says of a file's columns beyond their types.
struct HubFeatures {
  /// From ColumnarFile::Outline::hub_metadata. What cannot be understood says nothing.
  explicit HubFeatures(std::string_view metadata);

  /// By dotted() path, such as "Audio" or "Image".
  std::map<std::string, std::string> types;
  ClassNames classes;
};

}  // namespace shardwave::columnar
