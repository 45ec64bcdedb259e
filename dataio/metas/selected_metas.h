#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "shardwave/dataio/index/index.h"
#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/metas.h"

namespace shardwave {

struct RowChoice {
  /// As IndexRequest::kind. It is a part of the identity.
  std::string kind;
  /// Empty: all rows are kept.
  std::string field;
  std::function<bool(const Json& value)> keeps;
  /// Only the first so many.
  std::uint64_t limit = 0;
};

/// Some rows of other metas, in their order.
class SelectedMetas : public Metas {
 public:
  /// The choice is kept in an index of `file`.
  SelectedMetas(std::shared_ptr<const Metas> all, const std::string& file, const RowChoice& choice,
                const OpenOptions& options);

  const Metas& all() const { return *all_; }
  std::uint64_t row_among_all(std::uint64_t row) const { return rows_[row]; }

  std::uint64_t rows() const override { return rows_.size(); }
  std::vector<FieldSummary> fields() const override;
  Json row(std::uint64_t row) const override;
  Place place(std::uint64_t row) const override;
  std::uint64_t identity() const override { return identity_; }
  Json pick(std::uint64_t row, std::span<const std::string> names) const override;
  Json pick_from(const Storage& storage, std::uint64_t row,
                 std::span<const std::string> names) const override;
  std::uint64_t stored_bytes() const override { return all_->stored_bytes(); }
  bool has_decimal_commas() const override { return all_->has_decimal_commas(); }

 private:
  std::shared_ptr<const Metas> all_;
  IndexPtr index_;
  Records<std::uint64_t> rows_;
  std::uint64_t identity_;
};

}  // namespace shardwave
