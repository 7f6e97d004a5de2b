#pragma once

#include "frontend/operators/common.h"
#include "graph/ops/host_call.h"

namespace ingot::frontend {

/// A constant vector of strings.
Value string_constant(const std::vector<std::string>& strings);

/// The node's input, which must hold strings.
const Value& string_input(const Call& call, size_t index, size_t least_rank = 0, size_t most_rank = SIZE_MAX);

/// Calls one of the runtime's own host functions. It first has that read the attributes, so that a fault in
/// them, as in a regular expression, is found at compile time.
std::vector<Value> call_built_in(Builder& builder, const std::string& function, HostAttributes attributes,
                                 std::vector<Value> inputs, std::vector<graph::TensorType> outputs);

/// Compares strings that broadcast.
Value equal_strings(Builder& builder, const Value& left, const Value& right);

/// How a float is written: with eight significant digits, or with six after the point.
enum class Notation : uint8_t { General, Fixed };
Value format_numbers(Builder& builder, const Value& numbers, Notation notation = Notation::General);
/// Reads strings as f64, i64 or u64: whichever a cast to `dtype` should start from.
Value parse_numbers(Builder& builder, const Value& strings, DType dtype);

}  // namespace ingot::frontend
