#include "graph/ops/matmul.h"

#include "graph/ops/elementwise.h"
#include "graph/ops/movement.h"

namespace ingot::graph {

Shape batch_of(const Shape& shape, size_t own) {
  return {shape.begin(), shape.end() - static_cast<ptrdiff_t>(own)};
}

Expr batched(const Buffer& buffer, const Indices& batch, const Indices& own) {
  return buffer(joined(broadcast_indices(batch_of(buffer->shape, own.size()), batch), own));
}

Expr unwiden(DType dtype, const Expr& sum) {
  return sum.dtype() == accumulator_of(dtype) ? tir::cast(dtype, sum) : sum;
}

void MatMul::define(Definition& definition) const {
  const Buffer& left = definition.input(0);
  const Buffer& right = definition.input(1);
  definition.require(tir::equal(left->shape.back(), rows_of(right->shape)),
                     "the left operand has {} columns, but the right one has {} rows",
                     {left->shape.back(), rows_of(right->shape)});
  // Weights can be packed ahead only if their depth is known.
  const Expr depth = rows_of(right->shape).is_integer() ? rows_of(right->shape) : left->shape.back();
  const Shape shape = joined(aligned_shape({batch_of(left->shape), batch_of(right->shape)}),
                             {rows_of(left->shape), right->shape.back()});
  const Buffer sum =
      definition.reduce("sum", shape, Reducer::Sum, {depth}, [&](const Indices& at, const Indices& k) {
        return multiply(batched(left, batch_of(at), {rows_of(at), k[0]}),
                        batched(right, batch_of(at), {k[0], at.back()}));
      });
  definition.output(
      definition.compute("matmul", shape, [&](const Indices& at) { return unwiden(left->dtype, sum(at)); }));
}

Value matmul(Builder& builder, const Value& left, const Value& right, const MatMul& op) {
  if (left.rank() == 0 || right.rank() == 0 || left.dtype() != right.dtype()) {
    throw Error("{} and {} cannot be multiplied as matrices", to_string(left.type()),
                to_string(right.type()));
  }
  if (left.rank() == 1 || right.rank() == 1) {
    const bool is_row = left.rank() == 1;
    const Value product = is_row ? matmul(builder, reshape(builder, left, {1, left.shape()[0]}), right, op)
                                 : matmul(builder, left, reshape(builder, right, {right.shape()[0], 1}), op);
    Shape shape = product.shape();
    shape.erase(shape.end() - (is_row && right.rank() > 1 ? 2 : 1));
    return reshape(builder, product, shape);
  }
  const Shape batch = broadcast_shapes(builder, {batch_of(left.shape()), batch_of(right.shape())});
  const auto resolved = [&](const Value& operand) {
    return resolve_broadcast(builder, operand,
                             joined(batch, {rows_of(operand.shape()), operand.shape().back()}));
  };
  return builder.emit(op, {resolved(left), resolved(right)});
}

}  // namespace ingot::graph
