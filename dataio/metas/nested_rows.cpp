#include "shardwave/dataio/metas/nested_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/metas/json_scanner.h"
#include "shardwave/dataio/metas/likely_rows.h"
#include "shardwave/dataio/metas/nested_index.h"
#include "shardwave/dataio/metas/row_path.h"

namespace shardwave {
namespace {

/// A larger list or object beside the rows is other data, and not a field of theirs.
constexpr std::size_t kMostInheritedBytes = 64U << 10U;

bool has_member(const JsonMembers& members, std::string_view name) {
  return std::ranges::count(members, name, &JsonMember::name) > 0;
}

/// Each function takes the position of the step that the value at the scanner is for, and passes that value.
class RowWalk {
 public:
  RowWalk(const ByteSourcePtr& source, const std::string& path, IndexWriter& writer, const Observer& observer)
      : path_(path), steps_(parse_row_path(path)), scanner_(source, observer), index_(writer) {
    for (const RowStep& step : steps_) {
      if (step.kind == RowStep::Kind::kMember) value_name_ = step.name;
    }
  }

  std::uint64_t rows() const { return index_.rows(); }

  Json walk_documents() {
    while (!scanner_.is_at_end()) {
      const char first = scanner_.peek();
      if (first != '{' && first != '[')
        scanner_.refuse("is not JSON", fmt::format("leave out {}, which is for JSON", option("rows")));
      // The items of an array count as documents, as they are rows without a path.
      if (first == '[' && steps_.front().kind != RowStep::Kind::kItems) {
        scanner_.for_each_item([&] { walk(0); });
      } else {
        walk(0);
      }
    }
    return index_.finish();
  }

 private:
  void walk(std::size_t at) {
    if (scanner_.peek() == 'n') {
      take_null();
    } else if (at == steps_.size()) {
      take_row({});
    } else {
      follow_step(at);
    }
  }

  void follow_step(std::size_t at) {
    const char first = scanner_.peek();
    const RowStep::Kind kind = steps_[at].kind;
    if (first == '[' && kind == RowStep::Kind::kItems) {
      scanner_.for_each_item([&] { walk(at + 1); });
    } else if (first == '{' && kind == RowStep::Kind::kMember) {
      walk_member(at);
    } else if (first == '{' && kind == RowStep::Kind::kEntries) {
      scanner_.for_each_member([&](const std::string& key) { walk_entry(at, key); });
    } else if (first == '{' && at + 1 == steps_.size()) {
      take_parallel_lists(at);
    } else {
      refuse_shape(first, kind);
    }
  }

  void walk_member(std::size_t at) {
    JsonMembers around;
    std::size_t bytes = 0;
    index_.open_scope();
    scanner_.for_each_member([&](std::string name) {
      if (name == steps_[at].name) {
        walk(at + 1);
        return;
      }
      const char first = scanner_.peek();
      std::string value;
      if (first != '[' && first != '{') {
        value = take_within_limit(bytes);
      } else if (!scanner_.take_value(value, kMostInheritedBytes) || value.starts_with("[{")) {
        return;
      } else {
        count(bytes, value.size());
      }
      add_member(around, bytes, {std::move(name), std::move(value)});
    });
    placing([&] { index_.close_scope(at, std::move(around)); });
  }

  void walk_entry(std::size_t at, const std::string& key) {
    if (at + 1 == steps_.size()) {
      take_row(key);
      return;
    }
    index_.open_scope();
    walk(at + 1);
    placing([&] { index_.close_scope(at, {{"id", to_text(key)}}); });
  }

  void take_row(const std::optional<std::string>& key) {
    const bool is_object = scanner_.peek() == '{';
    const std::uint64_t line = scanner_.line();
    JsonMembers members;
    std::size_t bytes = 0;
    if (is_object) {
      scanner_.for_each_member(
          [&](std::string name) { add_member(members, bytes, {std::move(name), take_within_limit(bytes)}); });
    } else {
      members.push_back({value_name_, take_within_limit(bytes)});
    }
    if (key) {
      std::string name = has_member(members, "id") ? "key" : "id";
      while (has_member(members, name)) name.insert(0, kOuterPrefix);
      members.insert(members.begin(), {name, to_text(*key)});
    }
    if (const auto times = key && !is_object ? times_in_key(*key) : std::nullopt) {
      members.push_back({"start_s", fmt::format("{}", times->first)});
      members.push_back({"end_s", fmt::format("{}", times->second)});
    }
    placing([&] { index_.add_row(members, line); });
  }

  void take_parallel_lists(std::size_t at) {
    const std::uint64_t line = scanner_.line();
    JsonMembers around;
    JsonMembers row;
    std::vector<std::vector<std::string>> lists;
    std::size_t bytes = 0;
    scanner_.for_each_member([&](std::string name) {
      if (scanner_.peek() != '[') {
        add_member(around, bytes, {std::move(name), take_within_limit(bytes)});
        return;
      }
      add_member(row, bytes, {std::move(name), ""});
      lists.emplace_back();
      scanner_.for_each_item([&] { lists.back().push_back(take_within_limit(bytes)); });
      if (lists.back().size() == lists.front().size()) return;
      scanner_.refuse(fmt::format("the list '{}' has {} items, but '{}' beside it has {}", row.back().name,
                                  lists.back().size(), row.front().name, lists.front().size()),
                      fmt::format("give them an item for each row, or name one list in {}", option("rows")));
    });
    if (lists.empty() && !around.empty()) refuse_shape('{', RowStep::Kind::kItems);
    index_.open_scope();
    for (std::size_t item = 0; !lists.empty() && item < lists.front().size(); ++item) {
      for (std::size_t i = 0; i < lists.size(); ++i) row[i].value = std::move(lists[i][item]);
      placing([&] { index_.add_row(row, line); });
    }
    placing([&] { index_.close_scope(at, std::move(around)); });
  }

  /// It holds no rows.
  void take_null() {
    std::string word;
    if (!scanner_.take_value(word, 4) || word != "null")
      scanner_.refuse("not valid JSON: a value is misspelt", "fix the file there");
  }

  std::string take_within_limit(std::size_t& bytes) {
    std::string value;
    const bool is_whole = scanner_.take_value(value, kMaxLineBytes);
    count(bytes, is_whole ? value.size() + 1 : kMaxLineBytes + 1);
    return value;
  }

  void add_member(JsonMembers& members, std::size_t& bytes, JsonMember member) const {
    count(bytes, member.name.size());
    if (members.size() == kMaxFields) {
      scanner_.refuse(fmt::format("an object has more than {} fields", kMaxFields),
                      fmt::format("in {}, write {{}} after an object that is keyed by id", option("rows")));
    }
    members.push_back(std::move(member));
  }

  void count(std::size_t& bytes, std::size_t more) const {
    bytes += more;
    if (bytes <= kMaxLineBytes) return;
    scanner_.refuse(fmt::format("an object is longer than the limit of {} MiB", kMaxLineBytes >> 20U),
                    fmt::format("lead to the rows inside it with {}", option("rows")));
  }

  [[noreturn]] void refuse_shape(char first, RowStep::Kind kind) const {
    const char* found = first == '{' ? "an object" : "a single value";
    scanner_.refuse(
        fmt::format("has {} where {} needs {}", first == '[' ? "a list" : found, option("rows", path_),
                    kind == RowStep::Kind::kItems ? "a list" : "an object"),
        "write [] after a list, and {} after an object that is keyed by id");
  }

  template <class Work>
  void placing(const Work& work) const {
    try {
      work();
    } catch (const DataError& fault) {
      scanner_.refuse(fault.finding(), fault.remedy());
    }
  }

  std::string path_;
  std::vector<RowStep> steps_;
  /// The field of a row that is no object.
  std::string value_name_{kValueField};
  JsonScanner scanner_;
  NestedIndexWriter index_;
};

}  // namespace

Json write_nested_rows(const ByteSourcePtr& source, const std::string& path, IndexWriter& writer,
                       const Observer& observer) {
  RowWalk walk(source, path, writer, observer);
  Json summary = walk.walk_documents();
  if (walk.rows() > 0) return summary;
  const std::vector<std::string> paths = likely_rows(outline_of_json(source, observer).first_document);
  throw DataError({.file = source->name()}, fmt::format("has no rows at {}", option("rows", path)),
                  paths.empty() ? "check the names, whose case counts" : "try " + as_rows_options(paths));
}

}  // namespace shardwave
