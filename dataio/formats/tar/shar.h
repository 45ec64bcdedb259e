#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "shardwave/dataio/formats/tar/listed_samples.h"

// Lhotse's Shar: cuts.N.jsonl.gz, and for each field of the cuts a FIELD.N.tar or FIELD.N.jsonl.gz beside it.
namespace shardwave {

struct SharField {
  std::string name;
  TarFiles tars;
};

struct SharFiles {
  std::vector<TarManifest> cuts;
  /// "recording" is the first, if it is among them.
  std::vector<SharField> fields;
  /// For each field of plain values, its name and then its files.
  std::vector<std::pair<std::string, std::vector<std::string>>> values;
  /// Whether columns are called after their fields, or else after their members' suffixes.
  bool names_columns = false;
};

/// Empty unless `tars` are those of a Shar. `metas` is what --metas names. Throws DataError if a folder lacks
/// a shard of some field.
std::optional<SharFiles> find_shar(const TarFiles& tars, const std::string& metas,
                                   const OpenOptions& options);

/// The cuts with the fields of SharFiles::values, both at the top and in "custom".
std::shared_ptr<const Metas> with_shar_values(std::shared_ptr<const Metas> cuts, const SharFiles& shar,
                                              const OpenOptions& options);

}  // namespace shardwave
