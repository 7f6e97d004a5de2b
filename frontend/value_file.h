#pragma once

// A model's inputs and outputs as ONNX stores them, one to a file. A sequence, a map or an optional is
// several tensors to a compiled model, which docs/operators.md describes.

#include <map>
#include <string>

#include "frontend/onnx/model.h"

namespace ingot::frontend {

/// What follows the name of a sequence, a map or an optional in the names of its further tensors.
inline constexpr const char* kShapesSuffix = ".shapes";
inline constexpr const char* kIsPresentSuffix = ".is_present";
inline constexpr const char* kKeysSuffix = ".keys";

using NamedTensors = std::map<std::string, Tensor>;

/// Reads a TensorProto, SequenceProto, MapProto or OptionalProto, as the parameter's type asks, and returns
/// the tensors that stand for it. An optional also takes its contents alone. An absent sequence is empty, and
/// an absent tensor is left out, as only the caller can tell a shape that fits. Throws an Error that names
/// the path.
NamedTensors read_value_file(const std::string& path, const OnnxParameter& parameter);

/// The reverse. `tensors` may hold others too. The file appears whole or not at all.
void write_value_file(const std::string& path, const OnnxParameter& parameter, const NamedTensors& tensors);

}  // namespace ingot::frontend
