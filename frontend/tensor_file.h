#pragma once

#include <string>

#include "runtime/core/tensor.h"

namespace ingot::frontend {

/// Reads a file that holds one ONNX TensorProto. Throws an Error that names the path and the cause.
Tensor read_tensor_file(const std::string& path);

/// Writes a tensor as an ONNX TensorProto. The file appears whole or not at all.
void write_tensor_file(const std::string& path, const Tensor& tensor, const std::string& name = "");

}  // namespace ingot::frontend
