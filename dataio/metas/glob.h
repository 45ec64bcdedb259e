#pragma once

#include <string>
#include <string_view>

namespace shardwave {

/// A pattern as a shell has them: "*" is any text, "?" one character, and "[a-c]" or "[!a-c]" one of a set or
/// not of it. Unlike fnmatch it does not depend on the locale, which differs between Python and a command.
class Glob {
 public:
  explicit Glob(std::string_view pattern);

  /// All of `text`, in a time that is at most the product of the two lengths.
  bool matches(std::string_view text) const;

 private:
  std::u32string pattern_;
};

}  // namespace shardwave
