#include "shardwave/dataio/metas/nested_index.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/metas/json_rows.h"
#include "shardwave/dataio/metas/time_names.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

struct NestedRow {
  TextRef text;
  std::uint64_t line = 0;
};

struct NestedScope {
  TextRef text;
  std::uint64_t first_row = 0;
  std::uint64_t end_row = 0;
};

std::string section_of_level(std::size_t level) { return fmt::format("scopes {}", level); }

void append_key(std::string& text, const std::string& name) {
  const auto needs_escape = [](unsigned char c) { return c < ' ' || c == '"' || c == '\\'; };
  if (std::ranges::any_of(name, needs_escape)) {
    text += to_text(name);
  } else {
    text.append("\"").append(name).append("\"");
  }
  text += ':';
}

class NestedMetas : public MetasFile {
 public:
  NestedMetas(std::string path, IndexPtr index)
      : path_(std::move(path)),
        index_(std::move(index)),
        rows_(index_->records<NestedRow>("rows")),
        text_(index_->records<char>("text")),
        identity_(index_->summary().at("identity")) {
    for (std::size_t level = index_->summary().at("levels"); level-- > 0;)
      levels_.push_back(index_->records<NestedScope>(section_of_level(level)));
  }

  std::uint64_t rows() const override { return rows_.size(); }
  std::uint64_t identity() const override { return identity_; }
  std::uint64_t stored_bytes() const override { return text_.size(); }
  const Dialect& dialect() const override { return dialect_; }
  Place place(std::uint64_t row) const override {
    return {.file = path_, .line = rows_[row].line, .row = row};
  }

  std::vector<FieldSummary> fields() const override {
    std::vector<FieldSummary> fields;
    for (const Json& field : index_->summary().at("fields")) fields.push_back({field.at(0), field.at(1)});
    return fields;
  }

  Json row(std::uint64_t row) const override {
    Json fields = syntax_->decode(rows_[row].text.in(text_));
    for (const Records<NestedScope>& level : levels_) {
      const std::span<const NestedScope> scopes = level.range(0, level.size());
      const auto scope = std::ranges::upper_bound(scopes, row, {}, &NestedScope::end_row);
      if (scope == scopes.end() || scope->first_row > row) continue;
      Json around = syntax_->decode(scope->text.in(text_));
      for (auto member = around.begin(); member != around.end(); ++member) {
        std::string name = member.key();
        while (fields.contains(name)) name.insert(0, kOuterPrefix);
        fields[name] = std::move(*member);
      }
    }
    return fields;
  }

  std::string text(std::uint64_t first, std::uint64_t end) const override {
    std::string text;
    for (std::uint64_t at = first; at < end; ++at) text.append(to_text(row(at))).append(",\n");
    return text;
  }

 private:
  std::string path_;
  IndexPtr index_;
  Records<NestedRow> rows_;
  Records<char> text_;
  std::uint64_t identity_;
  /// The innermost first.
  std::vector<Records<NestedScope>> levels_;
  Dialect dialect_{.format = "json", .is_nested = true};
  std::unique_ptr<RowSyntax> syntax_ = json_rows(dialect_);
};

}  // namespace

NestedIndexWriter::Count& NestedIndexWriter::Scope::count(std::size_t field) {
  if (field >= counts.size()) counts.resize(field + 1);
  return counts[field];
}

NestedIndexWriter::NestedIndexWriter(IndexWriter& writer)
    : writer_(writer),
      text_(writer.section("text")),
      row_records_(writer.section("rows")),
      syntax_(json_rows({.format = "json"})) {}

std::size_t NestedIndexWriter::number_of(const std::string& name) {
  const auto [known, is_new] = numbers_.try_emplace(name, fields_.size());
  if (!is_new) return known->second;
  if (fields_.size() == kMaxFields) {
    throw DataError({}, fmt::format("the rows have more than {} different fields", kMaxFields),
                    fmt::format("in {}, write {{}} after an object that is keyed by id", option("rows")));
  }
  const TimeName time(name);
  const bool is_start = time.is_clear && (time.role == TimeRole::kStart || time.role == TimeRole::kOffset);
  const bool is_other = time.is_clear && (time.role == TimeRole::kEnd || time.role == TimeRole::kDuration);
  const bool is_text = may_serve(FieldRole::kText, "", name) || is_recipe_text_name(name);
  fields_.push_back({.name = name, .is_start = is_start, .is_of_span = is_start || is_other || is_text});
  return known->second;
}

TextRef NestedIndexWriter::store(const JsonMembers& members) {
  std::string text = "{";
  for (const JsonMember& member : members) {
    if (text.size() > 1) text += ',';
    append_key(text, member.name);
    text += member.value;
  }
  text += '}';
  const RowText row{text};
  syntax_->check({&row, 1}, checked_);
  identity_.add(bytes_of(text));
  return text_.add_text(text);
}

void NestedIndexWriter::add_row(const JsonMembers& members, std::uint64_t line) {
  Scope& scope = scopes_.back();
  ++rows_;
  for (const JsonMember& member : members) {
    Count& count = scope.count(number_of(member.name));
    // A key may come twice.
    if (count.present == rows_ - scope.first_row) continue;
    ++count.present;
    if (member.value != "null") ++count.filled;
  }
  row_records_.add(NestedRow{store(members), line});
}

void NestedIndexWriter::open_scope() { scopes_.push_back({.first_row = rows_}); }

/// The duration and the transcript of a recording are not those of a segment in it.
void NestedIndexWriter::hide_what_is_of_the_whole(Scope& scope, JsonMembers& members) {
  bool has_start = false;
  for (std::size_t field = 0; field < scope.counts.size(); ++field)
    has_start = has_start || (fields_[field].is_start && scope.counts[field].filled > 0);
  for (JsonMember& member : members) {
    if (has_start && fields_[number_of(member.name)].is_of_span) member.name.insert(0, kOuterPrefix);
  }
}

void NestedIndexWriter::inherit(Scope& scope, const JsonMember& member) {
  std::string name = member.name;
  for (std::uint64_t heirs = rows_ - scope.first_row; heirs > 0; name.insert(0, kOuterPrefix)) {
    Count& count = scope.count(number_of(name));
    const std::uint64_t hidden = std::min(heirs, count.present);
    count.present += heirs - hidden;
    if (member.value != "null") count.filled += heirs - hidden;
    heirs = hidden;
  }
}

void NestedIndexWriter::close_scope(std::size_t level, JsonMembers members) {
  Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  if (scope.first_row == rows_) return;
  if (!members.empty()) {
    hide_what_is_of_the_whole(scope, members);
    for (const JsonMember& member : members) inherit(scope, member);
    const NestedScope record{store(members), scope.first_row, rows_};
    identity_.add(record_bytes(record));
    writer_.section(section_of_level(level)).add(record);
    levels_ = std::max(levels_, level + 1);
  }
  for (std::size_t field = 0; field < scope.counts.size(); ++field) {
    Count& outer = scopes_.back().count(field);
    outer.present += scope.counts[field].present;
    outer.filled += scope.counts[field].filled;
  }
}

Json NestedIndexWriter::finish() const {
  const std::vector<Count>& counts = scopes_.front().counts;
  Json fields = Json::array();
  for (std::size_t field = 0; field < counts.size(); ++field) {
    if (counts[field].present > 0) fields.push_back(Json::array({fields_[field].name, counts[field].filled}));
  }
  return {{"levels", levels_}, {"fields", fields}, {"identity", identity_.value()}};
}

bool is_nested_index(const Index& index) { return index.summary().contains("levels"); }

std::shared_ptr<const MetasFile> nested_metas(std::string path, IndexPtr index) {
  return std::make_shared<NestedMetas>(std::move(path), std::move(index));
}

}  // namespace shardwave
