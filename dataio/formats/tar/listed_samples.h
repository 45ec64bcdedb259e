#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "shardwave/dataio/formats/tar/tar_set.h"

namespace shardwave {

struct TarManifest {
  std::string path;
  /// It lists only tars in this folder, which is relative to their base. Unset: any.
  std::optional<std::string> folder;
};

/// The lines of manifests, such as NeMo's, that name a sample of some tars. They are the rows, in their own
/// order, with the sample's fields under their own. Thread-safe.
class ListedSamples : public Metas {
 public:
  /// Warns of lines and of samples that are left out. Throws DataError if no line names a sample.
  ListedSamples(std::shared_ptr<const TarSet> tars, const std::vector<TarManifest>& manifests,
                const OpenOptions& options);

  /// Like TarFiles::key, for the tars together with these manifests.
  const std::string& key() const { return key_; }
  const Metas& first_manifest() const { return *lists_.front(); }
  /// Those of the manifests, without the samples' own.
  std::vector<std::string> listed_fields() const;
  std::uint64_t sample_of(std::uint64_t row) const;
  const std::vector<MemberColumn>& columns() const { return summary_.columns; }

  std::uint64_t rows() const override;
  std::vector<FieldSummary> fields() const override { return summary_.fields; }
  Json row(std::uint64_t row) const override;
  Place place(std::uint64_t row) const override;
  std::uint64_t identity() const override { return identity_; }
  Json pick(std::uint64_t row, std::span<const std::string> names) const override;
  Json pick_from(const Storage& storage, std::uint64_t row,
                 std::span<const std::string> names) const override;
  std::uint64_t stored_bytes() const override;
  bool has_decimal_commas() const override { return lists_.front()->has_decimal_commas(); }

 private:
  /// The manifest, and the row within it.
  std::pair<const Metas&, std::uint64_t> line_of(std::uint64_t row) const;
  /// `values` with what the line lacks taken from its sample.
  Json filled_in(Json values, const Storage& storage, std::uint64_t row,
                 std::span<const std::string> names) const;

  std::shared_ptr<const TarSet> tars_;
  std::vector<std::shared_ptr<const Metas>> lists_;
  std::vector<FieldSummary> sample_fields_;
  std::string key_;
  std::uint64_t identity_ = 0;
  IndexPtr index_;
  TarSummary summary_;
};

}  // namespace shardwave
