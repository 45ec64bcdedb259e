#pragma once

#include <nanobind/nanobind.h>

namespace shardwave::python {

namespace nb = nanobind;

// The parts of shardwave._core, which _core.pyi describes.
void bind_dataset(nb::module_& module);
void bind_loader(nb::module_& module);
void bind_sharder(nb::module_& module);

}  // namespace shardwave::python
