#include "shardwave/dataio/metas/skipped_rows.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/metas/derived_metas.h"
#include "shardwave/dataio/metas/selected_metas.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

constexpr const char* kSkipField = "_skipme";

class UnskippedMetas : public SelectedMetas {
 public:
  UnskippedMetas(const std::shared_ptr<const Metas>& all, const std::string& file, const RowChoice& choice,
                 const OpenOptions& options)
      : SelectedMetas(all, file, choice, options), key_(skipped_rows_key(*all) + choice.kind) {}

  const std::string& key() const { return key_; }

 private:
  std::string key_;
};

/// What is false in Python, also as a table's cell spells it.
bool is_unskipped(const Json& value) {
  if (is_missing_value(value) || (value.is_structured() && value.empty())) return true;
  const std::string text = lower_case(trimmed(plain_text(value)));
  return text.empty() || text == "false" || text == "none" || text == "nan" || parse_number(text) == 0;
}

}  // namespace

std::shared_ptr<const Metas> without_skipped_rows(const std::shared_ptr<const Metas>& metas,
                                                  const std::string& file, const OpenOptions& options) {
  const std::optional<std::string> field = find_field(*metas, kSkipField);
  if (!field || options.old_reading) return metas;
  const RowChoice choice{
      .kind = "unskipped-1", .field = *field, .keeps = is_unskipped, .limit = metas->rows()};
  const auto kept = std::make_shared<const UnskippedMetas>(metas, file, choice, options);
  if (kept->rows() == metas->rows()) return metas;
  if (kept->rows() > 0) return kept;
  throw DataError({.file = file}, "all of its rows are marked by '_skipme'",
                  "clear that field in the rows to use");
}

bool has_skipped_rows(const Metas& metas) { return dynamic_cast<const UnskippedMetas*>(&metas) != nullptr; }

std::string skipped_rows_key(const Metas& metas) {
  const auto* kept = dynamic_cast<const UnskippedMetas*>(&metas);
  return kept == nullptr ? "" : kept->key();
}

std::uint64_t row_with_skipped(const Metas& metas, std::uint64_t row) {
  const auto* kept = dynamic_cast<const UnskippedMetas*>(&metas);
  if (kept == nullptr) return row;
  return row_with_skipped(kept->all(), row < kept->rows() ? kept->row_among_all(row) : kept->all().rows());
}

std::shared_ptr<const Metas> without_other_splits(const std::shared_ptr<const Metas>& metas,
                                                  const std::string& file, const std::string& field,
                                                  const OpenOptions& options) {
  const RowChoice choice{.kind = fmt::format("split-1 {} {}", field, options.split),
                         .field = field,
                         .keeps = [&](const Json& value) { return split_in(value) == options.split; },
                         .limit = metas->rows()};
  return std::make_shared<const UnskippedMetas>(metas, file, choice, options);
}

}  // namespace shardwave
