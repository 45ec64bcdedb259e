#include "shardwave/dataio/labels/label_writer.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/sort_stably.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {

std::string LabelWriter::path_of(std::string_view name) const {
  return store_of(base_.native()).join(base_, name);
}

void LabelWriter::start_file(std::string_view name, const FileStamp& stamp) {
  index_.section("files").add(LabelFile{index_.section("names").add_text(name), stamp});
  stamps_ = checksum(record_bytes(stamp), stamps_);
  ++files_;
}

LabelWriter::Written LabelWriter::store(const Json& value, std::uint64_t line, std::uint32_t form) {
  const std::string text = value.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
  return {{index_.section("text").add_text(text), line, files_ - 1, form}, checksum(text)};
}

LabelWriter::Written LabelWriter::write(const Json& fields, std::uint64_t line) {
  std::vector<std::uint32_t> filled;
  for (const auto& [name, value] : fields.items()) {
    if (names_.size() == kMaxFields && !name_numbers_.contains(name)) {
      throw DataError({}, fmt::format("brings the number of fields above the limit of {}", kMaxFields),
                      "put those that differ from file to file into one field");
    }
    const auto [known, is_new] = name_numbers_.try_emplace(name, static_cast<std::uint32_t>(names_.size()));
    if (is_new) names_.push_back(name);
    if (!is_missing_value(value)) filled.push_back(known->second);
  }
  const auto next_form = static_cast<std::uint32_t>(form_numbers_.size());
  return store(fields, line, form_numbers_.try_emplace(std::move(filled), next_form).first->second);
}

LabelWriter::Written LabelWriter::write_fault(const DataError& fault) {
  return store({{"finding", fault.finding()}, {"remedy", fault.remedy()}}, fault.place().line.value_or(0),
               Label::kFault);
}

void LabelWriter::attach(const Written& written, std::uint64_t row) {
  attached_.emplace_back(row, written.label);
  identity_ = checksum(record_bytes(TextRef{row, written.checksum}), identity_);
}

void LabelWriter::warn(std::string warning) {
  constexpr std::size_t kMostWarnings = 8;
  if (warnings_.size() < kMostWarnings) {
    warnings_.push_back(std::move(warning));
  } else {
    ++unsaid_warnings_;
  }
}

/// Returns how many rows fill each field.
std::vector<std::uint64_t> LabelWriter::write_rows(std::uint64_t rows) {
  std::vector<const std::vector<std::uint32_t>*> forms(form_numbers_.size());
  for (const auto& [form, number] : form_numbers_) forms[number] = &form;
  sort_stably(attached_, [](const auto& entry) { return entry.first; });
  std::vector<std::uint64_t> filled(names_.size());
  std::vector<std::uint64_t> last_filled_in(names_.size(), rows);
  SectionWriter& starts = index_.section("starts");
  SectionWriter& labels = index_.section("labels");
  std::vector<std::size_t> texts;
  for (std::size_t field = 0; field < names_.size(); ++field) {
    if (may_serve(FieldRole::kText, "", names_[field])) texts.push_back(field);
  }
  std::uint64_t rows_with_text = 0;
  std::uint64_t next = 0;
  for (std::uint64_t row = 0; row < rows; ++row) {
    starts.add(next);
    for (; next < attached_.size() && attached_[next].first == row; ++next) {
      const Label& label = attached_[next].second;
      labels.add(label);
      if (label.form == Label::kFault) continue;
      for (const std::uint32_t field : *forms[label.form])
        filled[field] += std::exchange(last_filled_in[field], row) == row ? 0 : 1;
    }
    if (std::ranges::any_of(texts, [&](std::size_t field) { return last_filled_in[field] == row; }))
      ++rows_with_text;
  }
  starts.add(next);
  if (!texts.empty() && rows_with_text < rows)
    warnings_.push_back(fmt::format("there is no text for {} of {} rows", rows - rows_with_text, rows));
  return filled;
}

Json LabelWriter::finish(std::uint64_t rows) {
  const std::vector<std::uint64_t> filled = write_rows(rows);
  if (unsaid_warnings_ > 0) warnings_.push_back(fmt::format("and {} more such warnings", unsaid_warnings_));
  for (std::string& warning : warnings_) warning = valid_utf8(warning);
  return {{"rows", rows},    {"identity", identity_}, {"stamps", stamps_},
          {"names", names_}, {"filled", filled},      {"warnings", warnings_}};
}

}  // namespace shardwave
