#include "shardwave/dataio/remote/curl_library.h"

#include <fmt/core.h>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/shared_library.h"
#include "shardwave/dataio/remote/fork_guard.h"

namespace shardwave {
namespace {

[[noreturn]] void throw_not_loaded(std::string_view cause) {
  throw IoError({}, fmt::format("URLs need libcurl, which cannot be loaded: {}", cause),
                "install it on this machine");
}

Curl load() {
  void* const library = open_shared_library(SHARDWAVE_CURL_FOLDER "/libcurl.so.4");
  if (library == nullptr) throw_not_loaded(loading_fault());
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(find_symbol(library, name));
    if (function == nullptr) throw_not_loaded(loading_fault());
  };
  Curl functions;
#define SHARDWAVE_FIND(name) find(functions.name, "curl_" #name);
  SHARDWAVE_CURL_FUNCTIONS(SHARDWAVE_FIND)
#undef SHARDWAVE_FIND
  if (const CURLcode code = functions.global_init(CURL_GLOBAL_DEFAULT); code != CURLE_OK)
    throw_not_loaded(functions.easy_strerror(code));
  // The TLS library frees its state at exit, after this, while a loader's threads may still be reading.
  std::atexit(ForkGuard::hold_all_off);
  return functions;
}

}  // namespace

const Curl& curl() {
  static const Curl functions = load();
  return functions;
}

}  // namespace shardwave
