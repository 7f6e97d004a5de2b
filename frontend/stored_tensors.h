#pragma once

#include "frontend/onnx/model.h"

namespace ingot::frontend {

/// Takes the name of an initializer or a Constant, or an empty one for any other attribute, and may replace
/// the tensor.
using StoredTensorVisitor = std::function<void(const std::string& name, StoredTensor& tensor)>;

/// Goes to every tensor of a model, in subgraphs and functions too. Copies of the model stay as they are.
void for_each_stored_tensor(OnnxModel& model, const StoredTensorVisitor& visit);

}  // namespace ingot::frontend
