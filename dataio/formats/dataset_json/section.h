#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/table/metas.h"

namespace shardwave {

/// An object in a JSON file that somebody wrote by hand. A null stands for a key that is left out, and
/// numbers and flags may be quoted. Faults are DataErrors that name the file and the whole key.
class Section {
 public:
  /// The top of `document`, which outlives this.
  Section(const Json& document, std::filesystem::path file) : Section(document, std::move(file), "") {}

  const Json& json() const { return *json_; }
  const std::filesystem::path& file() const { return file_; }
  std::vector<std::string> keys() const;
  bool has(const std::string& key) const;
  /// Refuses any other key, with the nearest of these.
  void allow(const std::vector<std::string>& known) const;

  // These refuse a key that is missing.
  const Json& value(const std::string& key) const;
  Section section(const std::string& key) const;
  std::string text(const std::string& key) const;
  /// Gives the position in `choices`.
  std::size_t choice(const std::string& key, const std::vector<std::string>& choices) const;
  std::int64_t integer(const std::string& key, std::int64_t least) const;
  /// Positive lengths; a lone number is one axis.
  Shape shape(const std::string& key) const;
  /// The field of `metas` that the key names, as they spell it.
  std::string field_of(const Metas& metas, const std::string& key) const;

  std::string text_or_empty(const std::string& key) const { return has(key) ? text(key) : ""; }
  /// False if it is missing.
  bool flag(const std::string& key) const;

  /// Says what `key` is, and what it should be.
  [[noreturn]] void refuse_value(const std::string& key, const std::string& remedy) const;
  [[noreturn]] void refuse(const std::string& key, const std::string& finding,
                           const std::string& remedy) const;

 private:
  Section(const Json& json, std::filesystem::path file, std::string prefix)
      : json_(&json), file_(std::move(file)), prefix_(std::move(prefix)) {}

  const Json* json_;
  std::filesystem::path file_;
  std::string prefix_;
};

}  // namespace shardwave
