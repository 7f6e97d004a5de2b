#pragma once

// The vocabulary that converters share.

#include "frontend/operators/operators.h"
#include "frontend/operators/tensors/sizes.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduction.h"
#include "tir/arith/analyzer.h"

namespace ingot::frontend {

using graph::Definition;
using graph::Guarded;
using graph::Indices;
using graph::Reduce;
using graph::Reducer;
using graph::widen;
using tir::Buffer;
using tir::Op;

// Lists of extents or indices.

/// The items from `begin` up to `end`.
Shape part(const Shape& items, size_t begin, size_t end = SIZE_MAX);
Shape join(std::initializer_list<Shape> parts);
Shape replaced(Shape items, size_t position, Expr item);
Shape inserted(Shape items, size_t position, Expr item);
Shape removed(Shape items, size_t position);
/// The number of elements in a shape.
Expr volume(const Shape& shape);
/// The axes from `begin` up to `end`.
std::vector<size_t> axis_range(size_t begin, size_t end);

// Scalars.

inline Expr clamp(const Expr& value, const Expr& low, const Expr& high) {
  return minimum(maximum(value, low), high);
}
inline Expr within(const Expr& index, const Expr& extent) { return (index >= 0) & (index < extent); }
inline Expr is_nan(const Expr& value) { return not_equal(value, value); }
inline Expr real(const Expr& value) { return cast(DType::F64, value); }
inline Expr real(double value) { return tir::constant(DType::F64, value); }
inline Expr abs(const Expr& value) { return tir::apply(Op::Abs, {value}); }
inline Expr exp(const Expr& value) { return tir::apply(Op::Exp, {value}); }
inline Expr log(const Expr& value) { return tir::apply(Op::Log, {value}); }
inline Expr sqrt(const Expr& value) { return tir::apply(Op::Sqrt, {value}); }
inline Expr tanh(const Expr& value) { return tir::apply(Op::Tanh, {value}); }
inline Expr floor(const Expr& value) { return tir::apply(Op::Floor, {value}); }
inline Expr ceil(const Expr& value) { return tir::apply(Op::Ceil, {value}); }
inline Expr round(const Expr& value) { return tir::apply(Op::Round, {value}); }
inline Expr pow(const Expr& base, const Expr& exponent) { return tir::apply(Op::Pow, {base, exponent}); }
/// `choices[index]`, for an index that is only known at run time.
Expr pick(const std::vector<Expr>& choices, const Expr& index);
/// An index from data, counted from the end if it is negative. One out of range fails the run.
Expr wrapped_index(Definition& definition, const Expr& index, const Expr& extent);

// Tensors.

/// Whether the node has an input that exporters also omit by making it empty.
bool is_given(const Call& call, size_t index);
/// Throws Error for the narrow types, of which the tensor IR would compare the bytes.
const Value& comparable(const Value& value);

inline Value add(Builder& builder, const Value& a, const Value& b) { return apply(builder, Op::Add, {a, b}); }
inline Value subtract(Builder& builder, const Value& a, const Value& b) {
  return apply(builder, Op::Sub, {a, b});
}
inline Value multiply(Builder& builder, const Value& a, const Value& b) {
  return apply(builder, Op::Mul, {a, b});
}
inline Value divide(Builder& builder, const Value& a, const Value& b) {
  return apply(builder, Op::Div, {a, b});
}
/// Adds `bias` unless it is null.
Value biased(Builder& builder, const Value& input, const Value& bias);
Value scaled(Builder& builder, const Value& input, double factor);
/// Casts the 16-bit floats to f32.
Value widened(Builder& builder, const Value& input);
Value filled(Builder& builder, const Shape& shape, const Expr& element);
/// The i64 vector 0, 1, 2 and so on.
Value positions_up_to(Builder& builder, const Expr& extent);
/// Appends dimensions of extent one, so that the first dimension broadcasts against `axis` of `rank`.
Value aligned(Builder& builder, const Value& input, size_t axis, size_t rank);
Value move_axis(Builder& builder, const Value& input, size_t from, size_t to);
/// The slice at one position of an axis, without that axis.
Value take(Builder& builder, const Value& input, size_t axis, const Expr& position);
/// Cuts an axis into parts, whose lengths must add up to it.
std::vector<Value> split(Builder& builder, const Value& input, size_t axis, const Shape& lengths);
/// The first or last position along an axis of the extreme element, or of a NaN. The axis stays. If it is
/// empty, the result means nothing.
Value extreme_position(Builder& builder, const Value& input, size_t axis, Reduce::Kind kind,
                       bool takes_last = false);
/// Reshapes to `split`, permutes, and reshapes to `shape`.
Value rearrange(Builder& builder, const Value& input, const Shape& split,
                const graph::Permutation& permutation, const Shape& shape);

using ScalarFunction = std::function<Expr(const Expr&)>;
/// Applies a function of one real number. It sees f32 for the 16-bit floats and f64 for integers.
Value map_real(Builder& builder, std::string label, const Value& input, const ScalarFunction& function);

/// Adds an operator whose one output is `element(definition, i)` at each index. The function is kept, so it
/// must capture by value.
Value compute(Builder& builder, const std::string& name, std::vector<Value> inputs, const Shape& shape,
              std::function<Expr(Definition&, const Indices&)> element);
/// The same for one whose element combines `term(definition, i, r)` over all `r` within `extents`.
Value combine(Builder& builder, const std::string& name, std::vector<Value> inputs, const Shape& shape,
              Reducer reducer, const Shape& extents,
              std::function<Guarded(Definition&, const Indices&, const Indices&)> term);

}  // namespace ingot::frontend
