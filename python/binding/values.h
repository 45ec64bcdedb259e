#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <string_view>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/options/option.h"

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

/// Sets the options that `keywords` name.
void read_keywords(const OptionTable& table, nb::handle keywords);

}  // namespace shardwave::python
