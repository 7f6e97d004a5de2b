#pragma once

#include "driver/compile.h"
#include "frontend/onnx/model.h"

namespace ingot::driver {

/// `compile` for a model that is in memory already. It stands apart since the frontend is not installed.
vm::Executable compile_loaded(const frontend::OnnxModel& model, const CompileOptions& options);

}  // namespace ingot::driver
