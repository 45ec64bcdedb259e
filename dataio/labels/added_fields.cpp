#include "shardwave/dataio/labels/added_fields.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/json.h"

namespace shardwave {
namespace {

class LayeredMetas : public Metas {
 public:
  LayeredMetas(std::shared_ptr<const Metas> own, std::shared_ptr<const Metas> added, Precedence precedence,
               bool identifies_added)
      : own_(std::move(own)),
        added_(std::move(added)),
        precedence_(precedence),
        identifies_added_(identifies_added) {}

  const Metas& own() const { return *own_; }
  bool holds_only_in_place() const { return precedence_ == Precedence::kAddedFieldsInPlace; }
  const Metas& added() const { return *added_; }
  std::shared_ptr<const Metas> identified() const {
    return std::make_shared<LayeredMetas>(own_, added_, precedence_, true);
  }

  Json merged(Json own, std::uint64_t row) const {
    const Json added = added_->row(row);
    for (const auto& [name, value] : added.items()) {
      if (precedence_ != Precedence::kOwnFields || !own.contains(name)) own[name] = value;
    }
    return own;
  }

  std::uint64_t rows() const override { return own_->rows(); }
  Json row(std::uint64_t row) const override { return merged(own_->row(row), row); }
  Place place(std::uint64_t row) const override { return own_->place(row); }
  std::uint64_t identity() const override {
    return identifies_added_ ? identity_with_added(*this) : own_->identity();
  }
  std::uint64_t stored_bytes() const override { return own_->stored_bytes(); }
  bool has_decimal_commas() const override { return own_->has_decimal_commas(); }
  std::string skipped_rows_key() const override { return own_->skipped_rows_key(); }
  std::uint64_t row_with_skipped(std::uint64_t row) const override { return own_->row_with_skipped(row); }

  std::vector<FieldSummary> fields() const override {
    std::vector<FieldSummary> fields = own_->fields();
    for (FieldSummary& field : added_->fields()) {
      const auto known = std::ranges::find(fields, field.name, &FieldSummary::name);
      if (known == fields.end()) {
        fields.push_back(std::move(field));
      } else if (precedence_ != Precedence::kOwnFields) {
        known->filled = std::max(known->filled, field.filled);
      }
    }
    return fields;
  }

  Json pick(std::uint64_t row, std::span<const std::string> names) const override {
    return pick_by(names, [&](const Metas& metas) { return metas.pick(row, names); });
  }

  Json pick_from(const Storage& storage, std::uint64_t row,
                 std::span<const std::string> names) const override {
    return pick_by(names, [&](const Metas& metas) { return metas.pick_from(storage, row, names); });
  }

 private:
  template <class Pick>
  Json pick_by(std::span<const std::string> names, const Pick& pick) const {
    const bool own_lead = precedence_ == Precedence::kOwnFields;
    Json values = pick(own_lead ? *own_ : *added_);
    if (std::ranges::none_of(values, &Json::is_null)) return values;
    Json others = pick(own_lead ? *added_ : *own_);
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (values[i].is_null()) values[i] = std::move(others[i]);
    }
    return values;
  }

  std::shared_ptr<const Metas> own_;
  std::shared_ptr<const Metas> added_;
  Precedence precedence_;
  bool identifies_added_;
};

const LayeredMetas* as_layered(const Metas& metas) { return dynamic_cast<const LayeredMetas*>(&metas); }

}  // namespace

std::shared_ptr<const Metas> with_added_fields(std::shared_ptr<const Metas> own,
                                               std::shared_ptr<const Metas> added, Precedence precedence) {
  return std::make_shared<LayeredMetas>(std::move(own), std::move(added), precedence, false);
}

std::uint64_t identity_with_added(const Metas& metas) {
  const LayeredMetas* layered = as_layered(metas);
  if (layered == nullptr) return metas.identity();
  const std::uint64_t own = identity_with_added(layered->own());
  const std::uint64_t added = layered->added().identity();
  return added == 0 ? own : checksum(record_bytes(added), own);
}

std::shared_ptr<const Metas> identified_with_added(const std::shared_ptr<const Metas>& metas) {
  const LayeredMetas* layered = as_layered(*metas);
  return layered == nullptr ? metas : layered->identified();
}

const Metas& without_added_fields(const Metas& metas) {
  const Metas* own = &metas;
  while (const LayeredMetas* layered = as_layered(*own)) own = &layered->own();
  return *own;
}

Json row_to_copy(const Metas& metas, std::uint64_t row) {
  const LayeredMetas* layered = as_layered(metas);
  if (layered == nullptr) return metas.row(row);
  Json own = row_to_copy(layered->own(), row);
  return layered->holds_only_in_place() ? own : layered->merged(std::move(own), row);
}

Json stated_row(const Metas& metas, std::uint64_t row) {
  const LayeredMetas* layered = as_layered(metas);
  if (layered == nullptr) return metas.row(row);
  Json own = stated_row(layered->own(), row);
  return layered->added().identity() == 0 ? own : layered->merged(std::move(own), row);
}

}  // namespace shardwave
