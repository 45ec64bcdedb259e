#pragma once

#include <string>
#include <string_view>

#include "shardwave/dataio/remote/url.h"

namespace shardwave {

/// The parts of hf://datasets/OWNER/NAME[@REVISION][/PATH].
struct HubUrl {
  explicit HubUrl(const Url& url);

  /// The same place at another revision.
  Url at(const std::string& other) const;

  /// OWNER/NAME. Empty if the URL ends before the name.
  std::string repository;
  /// A branch, a tag or a commit, without escapes.
  std::string revision = "main";
  /// Empty, or with a leading slash.
  std::string path;
};

/// Whether it is the whole hash of a commit.
bool is_commit(std::string_view revision);

/// The path of a hub's URL, with the slashes of a revision like refs/convert/parquet escaped, so that each
/// slash parts a folder from its entry. Throws UsageError for a name that no dataset can have.
std::string normal_hub_path(std::string path);

}  // namespace shardwave
