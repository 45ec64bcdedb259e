#include "shardwave/dataio/core/shared_library.h"

#include <dlfcn.h>

namespace shardwave {

void* open_shared_library(const std::filesystem::path& built_with) {
  for (const std::filesystem::path& path : {built_with, built_with.filename()}) {
    if (void* library = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) return library;
  }
  return nullptr;
}

void* find_symbol(void* library, const char* name) { return ::dlsym(library, name); }

std::string loading_fault() {
  const char* cause = ::dlerror();
  return cause == nullptr ? "" : cause;
}

}  // namespace shardwave
