#pragma once

#include <nanobind/nanobind.h>

#include "python/bindings/strings.h"

// The extension module ingot._core. It is private: python/ingot gives it the names, defaults and documents
// that users see.

namespace ingot::python {

namespace nb = nanobind;
using namespace nb::literals;

void bind_arrays(nb::module_& module);
void bind_gpus(nb::module_& module);
void bind_machine(nb::module_& module);
void bind_compile_options(nb::module_& module);
void bind_programs(nb::module_& module);
void bind_graphs(nb::module_& module);
void bind_custom_operators(nb::module_& module);
void bind_compiler(nb::module_& module);
void bind_session(nb::module_& module);
void bind_reports(nb::module_& module);
void bind_tuning(nb::module_& module);

}  // namespace ingot::python
