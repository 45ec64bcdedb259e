#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "shardwave/dataio/formats/tar/tar_scan.h"
#include "shardwave/dataio/index/index.h"
#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/metas.h"

namespace shardwave {

/// The tars of one source.
struct TarFiles {
  /// What their indexes are filed under, together with `key`.
  std::filesystem::path source;
  std::string key;
  std::filesystem::path base;
  /// Relative to `base`, in the order of their rows.
  std::vector<std::string> names;
  MemberKeys keys = MemberKeys::kToFirstDot;
};

/// The samples of some tars, which are the rows, with their fields as the metas. Thread-safe.
class TarSet : public Metas {
 public:
  static constexpr const char* kKeyField = "__key__";
  static constexpr const char* kTarField = "__shard__";

  /// Scans in parallel the tars that are new or have changed since the last time, and warns of what is odd.
  TarSet(TarFiles files, const OpenOptions& options);

  const TarFiles& files() const { return files_; }
  const std::vector<MemberColumn>& columns() const { return summary_.columns; }
  /// Changes with the name or the stamp of any tar.
  std::uint64_t version() const;

  /// The position in files().names of the tar that holds the sample.
  std::uint64_t tar_of(std::uint64_t sample) const;
  std::string path_of(std::uint64_t sample) const { return files_.base / files_.names.at(tar_of(sample)); }
  /// As that tar was when it was scanned.
  FileStamp scanned_stamp(std::uint64_t sample) const { return stamps_[tar_of(sample)]; }
  TarSample members(std::uint64_t sample) const;
  /// Like row(), with the members read from `storage`.
  Json row_from(const Storage& storage, std::uint64_t sample) const;

  std::uint64_t rows() const override;
  std::vector<FieldSummary> fields() const override;
  Json row(std::uint64_t row) const override;
  Place place(std::uint64_t row) const override { return {.file = path_of(row), .row = row}; }
  std::uint64_t identity() const override { return identity_; }
  Json pick_from(const Storage& storage, std::uint64_t row,
                 std::span<const std::string> names) const override;
  std::uint64_t stored_bytes() const override;

 private:
  TarFiles files_;
  IndexPtr index_;
  Records<FileStamp> stamps_;
  std::uint64_t identity_;
  TarSummary summary_;
};

}  // namespace shardwave
