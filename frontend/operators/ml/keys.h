#pragma once

// Looking things up in a constant list of keys: strings, integers or floats. As keys, all NaNs are equal, and
// so are the two zeros.

#include "frontend/operators/common.h"

namespace ingot::frontend {

/// The i64 position among `keys` of each element, or -1. Of equal keys the last counts. Throws Error unless
/// the two have the same kind of element.
Value find_keys(Builder& builder, const Value& input, const Tensor& keys);

/// The position of each different key, in ascending order with NaN last. Of equal keys the last counts.
std::vector<int64_t> ascending_positions(const Tensor& keys);

/// The vector that a node gives in exactly one of these attributes. The end of a name tells its kind:
/// "int64s", "floats", "tensor" or "strings", and likewise the start for a vocabulary.
Tensor list_attribute(const Call& call, std::initializer_list<std::string_view> names);

}  // namespace ingot::frontend
