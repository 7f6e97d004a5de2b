#pragma once

// The parts of a model whose precision can be chosen.

#include <functional>

#include "driver/compile.h"
#include "graph/ir/instructions.h"
#include "graph/ir/leeway.h"
#include "tir/target/target.h"

namespace ingot::driver {

/// A change to a function after its passes.
using Edit = std::function<graph::Function(graph::Function)>;

/// A layer is all the products of one ONNX node, and goes by that node's name and operator.
using LayerName = std::pair<std::string, std::string>;
LayerName layer_of(const graph::Node& node);

/// Whether it is a product, a convolution or attention, on floats.
bool is_layer(const graph::Node& node);

/// Gives each such node, in bodies too, the leeway that `choose` returns.
graph::Function with_leeway(graph::Function function,
                            const std::function<std::optional<graph::Leeway>(const graph::Node&)>& choose);

/// What all layers get, unless there is a budget of error.
std::optional<graph::Leeway> leeway_of(const CompileOptions& options);

/// What a kernel computes in. For one that rounds no operands, that goes by the types that it touches.
std::string precision_of(const graph::CallKernel& call, const tir::Target& target);

/// Returns a value of the option `precision`, or throws an Error if it is none.
std::string checked_precision(const std::string& precision);

}  // namespace ingot::driver
