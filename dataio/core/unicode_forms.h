#pragma once

#include <string>

// Each leaves a text that is not UTF-8 as it is, and ends one that is at its first NUL.
namespace shardwave {

/// With its accents in their letters.
std::string nfc_of(const std::string& text);
/// With them apart, as macOS and some archivers write names.
std::string nfd_of(const std::string& text);
/// The same for texts that differ only in their case, or in the width or style of their letters.
std::string nfkc_casefold_of(const std::string& text);

}  // namespace shardwave
