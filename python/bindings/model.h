#pragma once

#include <functional>

#include "driver/compile.h"

namespace ingot::python {

/// Whatever the user gave to be compiled, checked or tuned. Compiling it does not need the GIL.
struct Model {
  std::function<Executable(const CompileOptions&)> compile;
};

}  // namespace ingot::python
