#include "shardwave/dataio/core/unicode_forms.h"

#include <utf8proc.h>

#include <cstdlib>
#include <memory>

namespace shardwave {
namespace {

std::string normalised(const std::string& text, utf8proc_uint8_t* (*to_form)(const utf8proc_uint8_t*)) {
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> result(
      to_form(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str())), &std::free);
  return result ? reinterpret_cast<const char*>(result.get()) : text;
}

}  // namespace

std::string nfc_of(const std::string& text) { return normalised(text, utf8proc_NFC); }

std::string nfd_of(const std::string& text) { return normalised(text, utf8proc_NFD); }

std::string nfkc_casefold_of(const std::string& text) { return normalised(text, utf8proc_NFKC_Casefold); }

}  // namespace shardwave
