#pragma once

#include "graph/ir/builder.h"
#include "runtime/host/attributes.h"

namespace ingot::graph {

/// An extent of a host function's output that depends on data.
inline Expr any_extent() { return {}; }

/// Adds a call of a host function that gives tensors of these types. A run fails if it gives any other.
std::vector<Value> call_host(Builder& builder, std::string function, HostAttributes attributes,
                             std::vector<Value> inputs, std::vector<TensorType> outputs);

}  // namespace ingot::graph
