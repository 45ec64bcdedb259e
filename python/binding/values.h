#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <string_view>
#include <utility>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/core/json_fwd.h"

// Values on their way between Python and the libraries. All of it needs the GIL.
namespace shardwave::python {

namespace nb = nanobind;

/// Bytes that are not UTF-8 are kept as Python keeps them in the names of files.
nb::object text_to_python(std::string_view text);

nb::object json_to_python(const Json& value);
/// Also takes tuples, paths and numpy's numbers. Throws UsageError, in which the value is called `name`.
Json json_from_python(nb::handle value, const std::string& name);

/// (memory, dtype, shape). Without a `memory` that holds the values, it is a numpy array of bytes that shares
/// them.
nb::object array_to_python(const Array& array, nb::object memory = {});
/// Copies such a tuple.
Array array_from_python(nb::handle parts);

[[noreturn]] void refuse_value(const std::string& name, nb::handle value);

/// Keyword arguments, each of which is to be taken once.
class Keywords {
 public:
  explicit Keywords(nb::dict given) : given_(std::move(given)) {}

  /// Leaves `target` as it is if the argument is None or absent.
  template <class T>
  void take(const char* name, T& target) {
    known_.emplace_back(name);
    if (!given_.contains(name)) return;
    const nb::object value = given_[name];
    if (!value.is_none() && !nb::try_cast(value, target)) refuse_value(name, value);
  }

  template <class T>
  std::optional<T> take(const char* name) {
    std::optional<T> value;
    take(name, value);
    return value;
  }

  /// Throws UsageError for one that was not taken.
  void refuse_others() const;

 private:
  nb::dict given_;
  std::vector<std::string> known_;
};

}  // namespace shardwave::python
