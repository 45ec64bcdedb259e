#include "shardwave/dataio/metas/skipped_rows.h"

#include <algorithm>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/metas/fields.h"
#include "shardwave/dataio/metas/selected_metas.h"

namespace shardwave {
namespace {

constexpr const char* kSkipField = "_skipme";

class UnskippedMetas : public SelectedMetas {
 public:
  using SelectedMetas::SelectedMetas;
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

std::uint64_t row_with_skipped(const Metas& metas, std::uint64_t row) {
  const auto* kept = dynamic_cast<const UnskippedMetas*>(&metas);
  if (kept == nullptr) return row;
  return row < kept->rows() ? kept->row_among_all(row) : kept->all().rows();
}

}  // namespace shardwave
