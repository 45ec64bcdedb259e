#pragma once

#include <hdf5.h>

#include <exception>
#include <mutex>
#include <string>
#include <utility>

// libhdf5 is loaded on first use. Linked, it and the thirty libraries behind it would add several
// milliseconds to every command, and its symbols could meet those of the copy inside h5py.

#define SHARDWAVE_H5_TEXT(name) #name
/// A function or variable of libhdf5, with the type that its header declares. Use it under an Hdf5Lock.
#define H5(name)                                                                        \
  (*[] {                                                                                \
    static auto* const symbol =                                                         \
        reinterpret_cast<decltype(&(name))>(find_hdf5_symbol(SHARDWAVE_H5_TEXT(name))); \
    return symbol;                                                                      \
  }())

namespace shardwave {

/// Throws IoError if the library cannot be loaded.
void* find_hdf5_symbol(const char* name);

/// Lets this thread alone call libhdf5, which is often built without thread safety, and keeps it from
/// printing.
class Hdf5Lock {
 public:
  Hdf5Lock();

 private:
  std::unique_lock<std::recursive_mutex> lock_;
};

/// Owns an identifier of any kind. A negative one stands for none.
class Hdf5Id {
 public:
  Hdf5Id() = default;
  explicit Hdf5Id(hid_t id) : id_(id) {}
  Hdf5Id(Hdf5Id&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  Hdf5Id& operator=(Hdf5Id&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Hdf5Id();

  hid_t operator*() const { return id_; }
  explicit operator bool() const { return id_ >= 0; }

 private:
  hid_t id_ = -1;
};

/// Keeps an exception that cannot be thrown through libhdf5 for throw_hdf5_error().
void defer_hdf5_fault(std::exception_ptr fault);

/// Throws for the call that has just failed, with the innermost cause that the library gives.
[[noreturn]] void throw_hdf5_error(const std::string& file, const std::string& action);

}  // namespace shardwave
