#pragma once

// What we take from ONNX's own operator schemas. Registering them takes a while, so only a model with an
// operator that is not in our tables comes here.

#include <string>
#include <vector>

#include "frontend/onnx/model.h"

namespace ingot::frontend {

/// Whether the standard defines the node's operator in terms of others.
bool has_standard_function(const OnnxNode& node, int opset);

/// That definition, for a node with these attributes and input types. Throws Error if they do not suit it.
OnnxFunction standard_function(const OnnxNode& node, int opset, const Attributes& attributes,
                               const std::vector<OnnxType>& input_types);

struct KnownOperand {
  OnnxType type;
  /// If it is a constant.
  std::optional<Tensor> data;
};

/// The types that ONNX infers for a node's outputs, going by the attributes that the standard knows. Empty if
/// it cannot tell.
std::vector<OnnxType> infer_output_types(const OnnxNode& node, int opset, Attributes attributes,
                                         const std::vector<KnownOperand>& operands);

/// The opsets in which each operator of the default domain appeared or changed.
std::map<std::string, std::vector<int>> standard_operators();

}  // namespace ingot::frontend
