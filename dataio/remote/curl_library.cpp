#include "shardwave/dataio/remote/curl_library.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/remote/fork_guard.h"

namespace shardwave {
namespace {

[[noreturn]] void throw_not_loaded(const char* cause) {
  throw IoError({},
                fmt::format("URLs need libcurl, which cannot be loaded: {}", cause == nullptr ? "" : cause),
                "install it on this machine");
}

Curl load() {
  // By its path first, since the search path of Python or the trainer may lead to conda's.
  void* library = ::dlopen(SHARDWAVE_CURL_FOLDER "/libcurl.so.4", RTLD_LAZY);
  if (library == nullptr) library = ::dlopen("libcurl.so.4", RTLD_LAZY);
  if (library == nullptr) throw_not_loaded(::dlerror());
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(::dlsym(library, name));
    if (function == nullptr) throw_not_loaded(::dlerror());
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
