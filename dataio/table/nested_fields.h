#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/table/metas.h"

// Names that lead into a field: "audio.path", "supervisions[0].speaker", "words[-1].end", "words[].text".
namespace shardwave {

/// What `name` leads to in `value`, or null. "[]" gives the list of what the rest leads to in each item. A
/// key may have dots and brackets of its own.
Json value_at(const Json& value, std::string_view name);

/// Whether `name` is `field`, or leads into it.
bool leads_into(std::string_view name, std::string_view field);

/// The names of the values inside the fields of `row`, to suggest to whoever misspells one.
std::vector<std::string> nested_names(const Json& row);

/// Metas::pick for names that may be nested, as find_field() gives them. Thread-safe.
class FieldPicker {
 public:
  FieldPicker() = default;
  /// `metas` outlive it.
  FieldPicker(const Metas& metas, std::vector<std::string> names);

  const std::vector<std::string>& names() const { return names_; }
  bool has_nested_names() const { return names_ != fields_; }
  Json pick(std::uint64_t row) const;
  Json pick_from(const Storage& storage, std::uint64_t row) const;

 private:
  Json followed(Json values) const;

  const Metas* metas_ = nullptr;
  std::vector<std::string> names_;
  /// The field with which each name starts.
  std::vector<std::string> fields_;
};

}  // namespace shardwave
