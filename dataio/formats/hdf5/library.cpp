#include "shardwave/dataio/formats/hdf5/library.h"

#include <fmt/core.h>

#include <array>
#include <cstdio>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/shared_library.h"

namespace shardwave {
namespace {

std::recursive_mutex library_mutex;
std::exception_ptr deferred_fault;
/// Looked up ahead, since a destructor cannot report that it is missing.
decltype(&H5Idec_ref) release_id = nullptr;

[[noreturn]] void throw_not_loaded() {
  throw IoError({}, fmt::format("the HDF5 library cannot be loaded ({})", loading_fault()),
                "install the one that shardwave was built with, or build shardwave again");
}

void* load_library() {
  void* const library = open_shared_library(SHARDWAVE_HDF5_LIBRARY);
  if (library == nullptr) throw_not_loaded();
  return library;
}

using Cause = std::array<char, 256>;

herr_t keep_first_cause(unsigned depth, const H5E_error2_t* error, void* cause) {
  if (depth == 0 && error->desc != nullptr)
    std::snprintf(static_cast<Cause*>(cause)->data(), sizeof(Cause), "%s", error->desc);
  return 0;
}

std::string remedy_for(std::string_view cause) {
  const auto says = [&](std::string_view words) { return cause.find(words) != std::string_view::npos; };
  if (says("open for write"))
    return "let its writer finish or, if that has died, run `h5clear -s` on the file";
  if (says("truncated")) return "it is cut short, so copy it again";
  if (says("version")) {
    return fmt::format(
        "it is damaged or in a format newer than HDF5 {}.{}; save it without libver='latest', or build "
        "shardwave with a newer HDF5",
        H5_VERS_MAJOR, H5_VERS_MINOR);
  }
  return "the file is damaged, so copy it again";
}

}  // namespace

void* find_hdf5_symbol(const char* name) {
  static void* const library = load_library();
  void* symbol = find_symbol(library, name);
  if (symbol == nullptr) throw_not_loaded();
  return symbol;
}

Hdf5Lock::Hdf5Lock() : lock_(library_mutex) {
  if (release_id == nullptr) {
    // Written files are closed at once, and a shutdown at exit would pull files from under reading threads.
    H5(H5dont_atexit)();
    H5(H5open)();
    release_id = &H5(H5Idec_ref);
  }
  // Thread-safe builds keep this setting for each thread.
  H5(H5Eset_auto2)(H5E_DEFAULT, nullptr, nullptr);
  deferred_fault = nullptr;
}

Hdf5Id::~Hdf5Id() {
  if (id_ < 0) return;
  const std::scoped_lock lock(library_mutex);
  release_id(id_);
}

void defer_hdf5_fault(std::exception_ptr fault) { deferred_fault = std::move(fault); }

void throw_hdf5_error(const std::string& file, const std::string& action) {
  if (deferred_fault) std::rethrow_exception(std::exchange(deferred_fault, nullptr));
  Cause cause{};
  H5(H5Ewalk2)(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first_cause, &cause);
  throw DataError({.file = file}, fmt::format("HDF5 cannot {} ({})", action, cause.data()),
                  remedy_for(cause.data()));
}

}  // namespace shardwave
