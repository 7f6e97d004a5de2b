#pragma once

// Converters that are made of other converters.

#include "frontend/operators/common.h"

namespace ingot::frontend {

/// An operator of the tables, applied to operands of the caller's choice.
struct Application {
  /// With its domain, unless that is the default one.
  std::string name;
  /// Some may be omitted.
  std::vector<Datum> operands;
  Attributes attributes;
  int opset = 21;
};

/// Converts the node as another operator, and returns all of that one's outputs. It sees the node's
/// attributes behind those of `application`, and whichever it reads count as read.
std::vector<Value> convert_as(const Call& call, const Application& application);

/// The first output of an operator that is only one step of the node, and so sees none of its attributes.
Value apply_operator(const Call& call, const Application& application);

/// The node's first `count` inputs, which need not all be there.
std::vector<Datum> leading_inputs(const Call& call, size_t count);

}  // namespace ingot::frontend
