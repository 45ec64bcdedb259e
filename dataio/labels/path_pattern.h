#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardwave {

/// Takes a path apart by a pattern such as "{speaker}/{video}/*". docs/folders.md gives the syntax.
class PathPattern {
 public:
  /// Throws UsageError if the pattern is malformed.
  explicit PathPattern(const std::string& pattern);

  const std::vector<std::string>& names() const { return names_; }
  /// A value for each name, as a view into `path`. Empty if the path does not match.
  std::optional<std::vector<std::string_view>> match(std::string_view path) const;

 private:
  /// What lies between two slashes: literal text, with a gap between each two.
  struct Part {
    std::vector<std::string> literals{""};
    /// For each gap, whether it is a field and not a *.
    std::vector<bool> is_named;

    bool match(std::string_view text, std::vector<std::string_view>& values) const;
  };

  Part parse_part(std::string_view text);
  [[noreturn]] void refuse(std::string_view finding) const;

  std::string pattern_;
  std::vector<std::string> names_;
  std::vector<Part> parts_;
  /// So many parts come before a **, and match the start of the path. The others match its end.
  std::size_t leading_ = 0;
  bool ends_open_ = false;
};

}  // namespace shardwave
