#include "plan/algorithms/cublas_product.h"

#include "graph/ir/instructions.h"
#include "graph/ir/program.h"
#include "graph/ops/activations.h"

namespace ingot::plan {
namespace {

using runtime::cuda::Product;

Indices matrix_at(const Expr& batch, const Expr& row, const Expr& column, bool is_transposed = false) {
  return is_transposed ? Indices{batch, column, row} : Indices{batch, row, column};
}

tir::Function program_for(const Product& kind) {
  const tir::Var batch = tir::Var::size("batch");
  const tir::Var rows = tir::Var::size("rows");
  const tir::Var columns = tir::Var::size("columns");
  const tir::Var depth = tir::Var::size("depth");
  const Shape shape = matrix_at(batch, rows, columns);
  const Buffer left("left", kind.dtype, matrix_at(batch, rows, depth, kind.transposes_left));
  const Buffer right("right", kind.dtype, matrix_at(batch, depth, columns, kind.transposes_right));
  const Buffer bias("bias", kind.dtype, {columns});
  const Buffer addend("addend", kind.dtype, shape);
  std::vector<Buffer> inputs{left, right};
  if (kind.has_bias) inputs.push_back(bias);
  if (kind.has_addend) inputs.push_back(addend);

  Definition definition(std::move(inputs));
  const Buffer sum =
      definition.reduce("sum", shape, Reducer::Sum, {depth}, [&](const Indices& at, const Indices& k) {
        return widen(left(matrix_at(at[0], at[1], k[0], kind.transposes_left))) *
               widen(right(matrix_at(at[0], k[0], at[2], kind.transposes_right)));
      });
  definition.output(definition.compute("result", shape, [&](const Indices& at) {
    Expr value = sum(at);
    if (kind.has_bias) value = value + widen(bias({at[2]}));
    if (kind.has_addend) value = value + widen(addend(at));
    if (kind.activation == Product::Activation::GeluTanh) value = graph::gelu_tanh(value);
    return tir::cast(kind.dtype, value);
  }));

  tir::Function program = to_program("cublas", definition);
  program.sizes = {batch, rows, columns, depth};
  program.body = tir::Call{symbol_of(kind), {batch, rows, columns, depth}, program.body};
  return program;
}

}  // namespace

Value call_cublas(Builder& builder, const CublasProduct& product) {
  graph::CallKernel call;
  call.kernel = program_for(product.kind);
  call.sizes = product.sizes;
  call.is_scheduled = true;
  Value result(graph::ValueInfo{.type = {product.kind.dtype, product.result_shape}});
  builder.append({std::make_shared<const graph::CallKernel>(std::move(call)),
                  product.inputs,
                  {result},
                  builder.origins()});
  return result;
}

}  // namespace ingot::plan
