#include "shardwave/dataio/metas/text_column.h"

#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/dataio/table/nested_fields.h"

namespace shardwave {
namespace {

class FieldText : public TextColumn {
 public:
  FieldText(std::shared_ptr<const Metas> metas, std::vector<std::string> fields,
            std::function<std::string(const Json&)> text_of)
      : metas_(std::move(metas)), fields_(*metas_, std::move(fields)), text_of_(std::move(text_of)) {}

  std::uint64_t identity() const override { return checksum(to_text(fields_.names()), metas_->identity()); }
  std::uint64_t stored_bytes() const override { return metas_->stored_bytes(); }
  std::string read(std::uint64_t row, const Storage& storage) const override {
    return text_of_(fields_.pick_from(storage, row));
  }
  void will_read(std::uint64_t row, const Storage& storage) const override {
    fields_.pick_from(storage, row);
  }

 private:
  std::shared_ptr<const Metas> metas_;
  FieldPicker fields_;
  std::function<std::string(const Json&)> text_of_;
};

std::string first_text(const Json& values) {
  for (const Json& value : values) {
    if (!is_missing_value(value)) return value.is_array() ? first_text(value) : plain_text(value);
  }
  return "";
}

}  // namespace

std::optional<LazyColumn> text_column(const std::shared_ptr<const Metas>& metas, const std::string& file,
                                      const OpenOptions& options) {
  const std::vector<std::string> fields = fields_for(FieldRole::kText, options.fields.text, *metas, file);
  if (fields.empty()) return std::nullopt;
  return text_column_from(metas, fields, first_text);
}

LazyColumn text_column_from(const std::shared_ptr<const Metas>& metas, const std::vector<std::string>& fields,
                            const std::function<std::string(const Json&)>& text_of) {
  return {"text", [=] { return std::make_unique<FieldText>(metas, fields, text_of); }};
}

}  // namespace shardwave
