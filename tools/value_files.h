#pragma once

// The files that hold a model's inputs and outputs.

#include <map>
#include <string>
#include <vector>

#include "frontend/value_file.h"
#include "vm/machine/signature.h"

namespace ingot::tools {

/// Reads a .npy or .pb file.
Tensor read_tensor(const std::string& path);

/// A compiled model's inputs or outputs as ONNX declares them, where a sequence or an optional is one value.
/// They have no shapes.
std::vector<frontend::OnnxParameter> onnx_values(const std::vector<vm::Parameter>& parameters);

/// Reads files by name. The .pb file of a sequence or an optional among `values` gives all its tensors,
/// unless those have files of their own. A file with no name is a .npz archive.
frontend::NamedTensors read_values(const std::map<std::string, std::string>& files,
                                   const std::vector<frontend::OnnxParameter>& values);

/// Makes up the contents of the optionals that are absent, which must still fit the signature.
void fill_absent_inputs(const vm::Signature& signature, vm::Inputs& inputs);

}  // namespace ingot::tools
