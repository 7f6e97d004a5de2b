#include "frontend/operators/math/linear_algebra.h"

#include "frontend/operators/math/einsum.h"
#include "frontend/operators/statements.h"

namespace ingot::frontend {
namespace {

Value transposed_if(const Call& call, const char* flag, const Value& matrix) {
  if (!call.flag(flag) || matrix.rank() < 2) return matrix;
  return move_axis(call.builder, matrix, matrix.rank() - 1, matrix.rank() - 2);
}

Results convert_matmul(const Call& call) { return matmul(call.builder, call.input(0, 1), call.input(1, 1)); }

Results convert_gemm(const Call& call) {
  Builder& builder = call.builder;
  const Value& left = call.opset < 29 ? call.input(0, 2, 2) : call.input(0, 1);
  const Value product = matmul(builder, transposed_if(call, "transA", left),
                               transposed_if(call, "transB", call.input(1, 2, 2)));
  const Value result = scaled(builder, product, call.number("alpha", 1));
  const double beta = call.number("beta", 1);
  if (call.opset < 7) call.ignore({"broadcast"});
  const Value addend = call.has_input(2) ? call.input(2, 0, left.rank()) : Value();
  return addend && beta != 0 ? add(builder, result, scaled(builder, addend, beta)) : result;
}

Results convert_fused_matmul(const Call& call) {
  const auto operand = [&](size_t index, const char* batch_flag, const char* flag) {
    const Value& input = call.input(index, call.flag(batch_flag) ? 3 : 1);
    return transposed_if(call, flag,
                         call.flag(batch_flag) ? move_axis(call.builder, input, 0, input.rank() - 2) : input);
  };
  const Value left = operand(0, "transBatchA", "transA");
  return scaled(call.builder, matmul(call.builder, left, operand(1, "transBatchB", "transB")),
                call.number("alpha", 1));
}

Results convert_einsum(const Call& call) {
  return einsum(call.builder, call.text("equation"), call.inputs());
}

/// Clears column `k` below the diagonal, after swapping the largest candidate up to be the pivot.
Stmt eliminate_column(const Buffer& work, const Expr& matrix, const Expr& k, const Cell& determinant) {
  const Expr& order = work->shape[1];
  const auto at = [&](const Expr& row, const Expr& column) { return Indices{matrix, row, column}; };
  const auto below = [&](const std::function<Stmt(const Expr&)>& body) {
    return loop("row", order - k - 1, [&](const Expr& offset) { return body(k + 1 + offset); });
  };
  const auto swap_with = [&](const Expr& row) {
    return sequence({determinant.set(-determinant.get()), loop("column", order, [&](const Expr& column) {
                       return let("kept", work(at(k, column)), [&](const Expr& kept) {
                         return sequence({store(work, at(k, column), work(at(row, column))),
                                          store(work, at(row, column), kept)});
                       });
                     })});
  };
  const auto clear = [&](const Expr& row) {
    const Expr pivot = work(at(k, k));
    return let("factor", select(equal(pivot, 0), pivot, work(at(row, k)) / pivot), [&](const Expr& factor) {
      return loop("column", order, [&](const Expr& column) {
        return store(work, at(row, column), work(at(row, column)) - factor * work(at(k, column)));
      });
    });
  };
  return sequence({below([&](const Expr& row) {
                     return when(abs(work(at(row, k))) > abs(work(at(k, k))), swap_with(row));
                   }),
                   determinant.set(determinant.get() * work(at(k, k))), below(clear)});
}

void define_determinants(Definition& definition) {
  const Buffer& input = definition.input(0);
  const Shape& shape = input->shape;
  const Buffer work = definition.buffer("work", DType::F64, shape);
  const Buffer result = definition.buffer("determinant", input->dtype, {shape[0]});
  definition.procedure("eliminate", {shape[0]}, [&](const Indices& matrix) {
    return with_cell("product", real(1.0), [&](const Cell& product) {
      return sequence(
          {loops(part(shape, 1),
                 [&](const Indices& i) { return store(work, join({matrix, i}), input(join({matrix, i}))); }),
           loop("k", shape[1], [&](const Expr& k) { return eliminate_column(work, matrix[0], k, product); }),
           store(result, matrix, product.get())});
    });
  });
  definition.output(result);
}

Results convert_det(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = call.input(0, 2);
  const Shape batch = part(input.shape(), 0, input.rank() - 2);
  const Value matrices = square_matrices(builder, input);
  return reshape(builder, builder.define("determinant", {matrices}, define_determinants)[0], batch);
}

}  // namespace

Value square_matrices(Builder& builder, const Value& input) {
  const Shape batch = part(input.shape(), 0, input.rank() - 2);
  const Expr& order = input.shape().back();
  require_shape(builder, input, join({batch, {order, order}}), "a square matrix");
  return reshape(builder, input, {volume(batch), order, order});
}

OperatorTable linear_algebra_operators() {
  return {
      {"Det", convert_det},
      {"Einsum", convert_einsum},
      {"Gemm", convert_gemm},
      {"MatMul", convert_matmul},
      {"com.microsoft.FusedMatMul", convert_fused_matmul},
  };
}

}  // namespace ingot::frontend
