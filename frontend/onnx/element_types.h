#pragma once

// The numbers of ONNX's TensorProto.DataType.

#include <cstdint>
#include <string>

#include "runtime/core/dtype.h"

namespace ingot::frontend {

/// Throws Error if we have no such dtype.
DType dtype_from_onnx(int64_t element_type);
int element_type_of(DType dtype);
/// Our name for it if we have the dtype, else ONNX's.
std::string element_type_name(int64_t element_type);

}  // namespace ingot::frontend
