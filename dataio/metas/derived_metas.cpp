#include "shardwave/dataio/metas/derived_metas.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

constexpr std::string_view kUnassigned = "unassigned";

class ComputedMetas : public Metas {
 public:
  ComputedMetas(TextOfRow file_of, std::uint64_t rows, std::uint64_t identity, std::string field,
                TextOfRow value_of)
      : file_of_(std::move(file_of)),
        rows_(rows),
        identity_(identity),
        field_(std::move(field)),
        value_of_(std::move(value_of)) {}

  std::uint64_t rows() const override { return rows_; }
  std::vector<FieldSummary> fields() const override {
    if (!value_of_) return {};
    return {{field_, rows_}};
  }
  Json row(std::uint64_t row) const override {
    Json fields = Json::object();
    if (value_of_) fields[field_] = value_of_(row);
    return fields;
  }
  Place place(std::uint64_t row) const override { return {.file = file_of_(row), .row = row}; }
  std::uint64_t identity() const override { return identity_; }

 private:
  TextOfRow file_of_;
  std::uint64_t rows_;
  std::uint64_t identity_;
  std::string field_;
  TextOfRow value_of_;
};

/// Metas whose rows are rows of others.
class BorrowedMetas : public Metas {
 public:
  /// The metas that have the row, and its number there.
  virtual std::pair<const Metas&, std::uint64_t> origin_of(std::uint64_t row) const = 0;

  Json row(std::uint64_t row) const final {
    const auto [origin, within] = origin_of(row);
    return origin.row(within);
  }

  Place place(std::uint64_t row) const final {
    const auto [origin, within] = origin_of(row);
    Place place = origin.place(within);
    place.row = row;
    return place;
  }

  Json pick(std::uint64_t row, std::span<const std::string> names) const final {
    const auto [origin, within] = origin_of(row);
    return origin.pick(within, names);
  }

  Json pick_from(const Storage& storage, std::uint64_t row, std::span<const std::string> names) const final {
    const auto [origin, within] = origin_of(row);
    return origin.pick_from(storage, within, names);
  }
};

class JoinedMetas : public BorrowedMetas {
 public:
  explicit JoinedMetas(std::vector<std::shared_ptr<const Metas>> parts) : parts_(std::move(parts)) {
    for (const auto& part : parts_) {
      ranges_.add_part(part->rows());
      identity_ = checksum(record_bytes(part->identity()), identity_);
      stored_bytes_ += part->stored_bytes();
      for (const FieldSummary& field : part->fields()) {
        auto known = std::ranges::find(fields_, field.name, &FieldSummary::name);
        if (known == fields_.end()) known = fields_.insert(known, {field.name, 0});
        known->filled += field.filled;
      }
    }
  }

  std::uint64_t rows() const override { return ranges_.rows(); }
  std::vector<FieldSummary> fields() const override { return fields_; }
  std::pair<const Metas&, std::uint64_t> origin_of(std::uint64_t row) const override {
    const auto [part, within] = ranges_.locate(row);
    return {*parts_[part], within};
  }
  std::uint64_t identity() const override { return identity_; }
  std::uint64_t stored_bytes() const override { return stored_bytes_; }
  bool has_decimal_commas() const override { return std::ranges::all_of(parts_, &Metas::has_decimal_commas); }

 private:
  std::vector<std::shared_ptr<const Metas>> parts_;
  RowRanges ranges_;
  std::vector<FieldSummary> fields_;
  std::uint64_t identity_ = 0;
  std::uint64_t stored_bytes_ = 0;
};

struct RowChoice {
  /// As IndexRequest::kind. It is a part of the identity.
  std::string kind;
  /// Empty: all rows are kept.
  std::string field;
  std::function<bool(const Json& value)> keeps;
  /// Only the first so many.
  std::uint64_t limit = 0;
  /// The others count as skipped rows.
  bool skips = false;
};

Json write_selection(const Metas& metas, const RowChoice& choice, IndexWriter& writer) {
  const std::vector<FieldSummary> fields = metas.fields();
  // Only fields with gaps have to be looked at to count them.
  std::vector<std::string> names;
  for (const FieldSummary& field : fields) {
    if (field.filled < metas.rows()) names.push_back(field.name);
  }
  std::vector<std::uint64_t> gaps(names.size());
  if (!choice.field.empty()) names.push_back(choice.field);

  std::uint64_t taken = 0;
  for (std::uint64_t row = 0; row < metas.rows() && taken != choice.limit; ++row) {
    const Json values = names.empty() ? Json() : metas.pick(row, names);
    if (!choice.field.empty() && !choice.keeps(values.back())) continue;
    writer.section("rows").add(row);
    ++taken;
    for (std::size_t i = 0; i < gaps.size(); ++i) gaps[i] += values[i].is_null() ? 1 : 0;
  }
  Json filled = Json::array();
  auto gap = gaps.begin();
  for (const FieldSummary& field : fields)
    filled.push_back(taken - (field.filled < metas.rows() ? *gap++ : 0));
  return {{"filled", filled}};
}

/// Some rows of other metas, in their order. The choice is kept in an index of `file`.
class SelectedMetas : public BorrowedMetas {
 public:
  SelectedMetas(std::shared_ptr<const Metas> all, const std::string& file, const RowChoice& choice,
                const OpenOptions& options)
      : all_(std::move(all)),
        index_(
            open_index({.source = file,
                        .kind = choice.kind,
                        .inputs = all_->identity(),
                        .build = [&](IndexWriter& writer) { return write_selection(*all_, choice, writer); }},
                       options)),
        rows_(index_->records<std::uint64_t>("rows")),
        identity_(checksum(choice.kind, all_->identity())),
        skipped_key_(choice.skips ? all_->skipped_rows_key() + choice.kind : "") {}

  std::uint64_t rows() const override { return rows_.size(); }
  std::pair<const Metas&, std::uint64_t> origin_of(std::uint64_t row) const override {
    return {*all_, rows_[row]};
  }
  std::uint64_t identity() const override { return identity_; }
  std::uint64_t stored_bytes() const override { return all_->stored_bytes(); }
  bool has_decimal_commas() const override { return all_->has_decimal_commas(); }
  std::string skipped_rows_key() const override { return skipped_key_; }

  std::uint64_t row_with_skipped(std::uint64_t row) const override {
    return skipped_key_.empty() ? row : all_->row_with_skipped(row < rows() ? rows_[row] : all_->rows());
  }

  std::vector<FieldSummary> fields() const override {
    std::vector<FieldSummary> fields = all_->fields();
    for (std::size_t i = 0; i < fields.size(); ++i) fields[i].filled = index_->summary().at("filled").at(i);
    return fields;
  }

 private:
  std::shared_ptr<const Metas> all_;
  IndexPtr index_;
  Records<std::uint64_t> rows_;
  std::uint64_t identity_;
  std::string skipped_key_;
};

/// What is false in Python, also as a table's cell spells it.
bool is_unskipped(const Json& value) {
  if (is_missing_value(value) || (value.is_structured() && value.empty())) return true;
  const std::string text = lower_case(trimmed(plain_text(value)));
  return text.empty() || text == "false" || text == "none" || text == "nan" || parse_number(text) == 0;
}

constexpr std::string_view kEverySplit = "all";

/// pandas writes it for a missing value, so the row may belong to any split.
void refuse_nan_split(const Json& value, const Metas& metas, std::uint64_t row, const std::string& field) {
  const bool is_nan = value.is_string() ? lower_case(trimmed(plain_text(value))) == "nan"
                                        : !value.is_null() && is_missing_value(value);
  if (!is_nan) return;
  throw DataError(metas.place(row), fmt::format("'{}' is NaN", field),
                  fmt::format("name the row's split, or leave the field empty ({} makes such rows a split)",
                              option("old_reading", "true")));
}

}  // namespace

std::string split_in(const Json& value) {
  if (value.is_null()) return std::string(kUnassigned);
  // GigaSpeech lists the sets that have a row. All but two are for training, and lie within each other.
  if (value.is_array() && !value.empty() && value.front().is_string() &&
      plain_text(value.front()).starts_with('{')) {
    if (std::ranges::count(value, Json("{TEST}")) > 0) return "test";
    return std::ranges::count(value, Json("{DEV}")) > 0 ? "dev" : "train";
  }
  const std::string name = lower_case(trimmed(plain_text(value)));
  return name.empty() ? std::string(kUnassigned) : valid_utf8(name);
}

std::shared_ptr<const Metas> blank_metas(std::string file, std::uint64_t rows) {
  return one_field_metas([file = std::move(file)](std::uint64_t) { return file; }, rows,
                         checksum(record_bytes(rows)), "", nullptr);
}

std::shared_ptr<const Metas> one_field_metas(TextOfRow file_of, std::uint64_t rows, std::uint64_t identity,
                                             std::string field, TextOfRow value_of) {
  return std::make_shared<ComputedMetas>(std::move(file_of), rows, identity, std::move(field),
                                         std::move(value_of));
}

std::shared_ptr<const Metas> joined_metas(std::vector<std::shared_ptr<const Metas>> parts) {
  return parts.size() == 1 ? parts.front() : std::make_shared<JoinedMetas>(std::move(parts));
}

std::pair<std::size_t, std::uint64_t> RowRanges::locate(std::uint64_t row) const {
  const auto start = std::ranges::upper_bound(starts_, row) - 1;
  return {start - starts_.begin(), row - *start};
}

std::vector<std::string> splits_in_field(const Metas& metas, const std::string& file,
                                         const std::string& field, const OpenOptions& options,
                                         bool is_a_guess) {
  if (field.empty()) return {"train"};
  const auto build = [&](IndexWriter& /*writer*/) {
    constexpr std::size_t kMostSplits = 256;
    std::vector<std::string> splits;
    for (std::uint64_t row = 0; row < metas.rows(); ++row) {
      const Json value = metas.pick(row, {&field, 1})[0];
      if (!options.old_reading && !is_a_guess) refuse_nan_split(value, metas, row, field);
      std::string split = split_in(value);
      if (std::ranges::find(splits, split) != splits.end()) continue;
      if (splits.size() == kMostSplits && is_a_guess) return Json{{"splits", Json::array()}};
      if (splits.size() == kMostSplits) {
        throw DataError(metas.place(row), fmt::format("'{}' names more than {} splits", field, kMostSplits),
                        "give the field another name");
      }
      splits.push_back(std::move(split));
    }
    if (splits.size() == 1 && splits.front() == kUnassigned) splits.front() = "train";
    return Json{{"splits", splits}};
  };
  const std::string kind = fmt::format("splits-2 {} {} {}", options.old_reading, is_a_guess, field);
  return open_index({.source = file, .kind = kind, .inputs = metas.identity(), .build = build}, options)
      ->summary()
      .at("splits");
}

std::shared_ptr<const Metas> select_rows(const std::shared_ptr<const Metas>& metas, const std::string& file,
                                         const RowSelection& selection, const OpenOptions& options) {
  RowSelection needed{.limit = std::min(metas->rows(), selection.limit.value_or(metas->rows()))};
  const std::vector<std::string> splits = splits_in_field(*metas, file, selection.split_field, options);
  if (std::ranges::find(splits, selection.split) == splits.end()) {
    if (selection.split != kEverySplit) needed.limit = 0;
  } else if (splits.size() > 1) {
    needed.split_field = selection.split_field;
    needed.split = selection.split;
  }
  if (needed.split_field.empty() && needed.limit == metas->rows()) return metas;
  const RowChoice choice{
      .kind = fmt::format("selection-1 {} {} {}", *needed.limit, needed.split_field, needed.split),
      .field = needed.split_field,
      .keeps = [&](const Json& value) { return split_in(value) == needed.split; },
      .limit = *needed.limit};
  return std::make_shared<SelectedMetas>(metas, file, choice, options);
}

std::shared_ptr<const Metas> without_skipped_rows(const std::shared_ptr<const Metas>& metas,
                                                  const std::string& file, const OpenOptions& options) {
  const std::optional<std::string> field = find_field(*metas, "_skipme");
  if (!field || options.old_reading) return metas;
  const RowChoice choice{
      .kind = "unskipped-1", .field = *field, .keeps = is_unskipped, .limit = metas->rows(), .skips = true};
  const auto kept = std::make_shared<const SelectedMetas>(metas, file, choice, options);
  if (kept->rows() == metas->rows()) return metas;
  if (kept->rows() > 0) return kept;
  throw DataError({.file = file}, "all of its rows are marked by '_skipme'",
                  "clear that field in the rows to use");
}

std::shared_ptr<const Metas> without_other_splits(const std::shared_ptr<const Metas>& metas,
                                                  const std::string& file, const std::string& field,
                                                  const OpenOptions& options) {
  const RowChoice choice{.kind = fmt::format("split-1 {} {}", field, options.split),
                         .field = field,
                         .keeps = [&](const Json& value) { return split_in(value) == options.split; },
                         .limit = metas->rows(),
                         .skips = true};
  return std::make_shared<const SelectedMetas>(metas, file, choice, options);
}

}  // namespace shardwave
