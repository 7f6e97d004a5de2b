#pragma once

// A model states f16 or bf16 for the values between its nodes, but is tested on a runtime that keeps them in
// f32. Operators are defined on the stated types, and these functions take the rounding out again.

#include "graph/ir/builder.h"

namespace ingot::graph {

inline bool is_short_float(DType dtype) { return accumulator_of(dtype) != dtype; }

/// Converts to a dtype, and to a short float by way of its bits, so that this rounding always stays.
Expr round_to(DType dtype, const Expr& value);

/// Whether each element of a value is one of a tensor of this dtype, which a few nodes have only widened,
/// moved or chosen.
bool is_picked_from(const Builder& builder, const Value& value, DType dtype);

/// Defines `op` on inputs of the stated dtypes, of which the definition's own may hold short floats as f32.
/// Every short float that it computes, and does not just move, is then left in f32, its outputs included.
void define_unrounded(const Operator& op, const std::vector<DType>& stated, Definition& definition);

/// Whether an output is a short float that `define_unrounded` would leave in f32.
bool rounds_an_output(const Definition& definition);

}  // namespace ingot::graph
