#include "graph/passes/select_gpu_algorithms.h"

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/packed.h"
#include "graph/ops/quantized.h"
#include "graph/ops/reduction.h"
#include "graph/ops/tiled.h"
#include "graph/passes/rewriter.h"

namespace ingot::graph {
namespace {

/// The operands of a product as bytes, if both are, and only the left has a zero point: a single one.
std::optional<std::pair<Quantized, Value>> dot_operands(Builder& builder, const Node& node) {
  auto bytes = byte_operands(builder, node);
  if (!bytes || bytes->second.zero_point || !is_single(bytes->first.zero_point)) return std::nullopt;
  if (Value& zero = bytes->first.zero_point) zero = reshape(builder, zero, {});
  return std::pair(bytes->first, bytes->second.data);
}

/// (a - zero) × b is a × b - zero × (the sums of b along `depth`), and the latter folds if b is constant.
Value centre_left(Builder& builder, const Value& product, const Value& zero, const Value& right,
                  std::vector<size_t> depth, bool keep_dims) {
  if (!zero) return product;
  const Value sums = reduce(builder, right, Reduce::Kind::Sum, std::move(depth), keep_dims);
  return less_zero_point(builder, product, zero, sums);
}

/// Bytes that are the operands themselves give bytes, and not the i32 that `dp4a` sums in.
bool can_tile(DType dtype) { return runtime::size_of(dtype) > 1; }

Value select_conv(Builder& builder, const Node& node, const tir::Gpu& gpu) {
  const Conv& conv = *node.as<Conv>();
  const Value& input = node.inputs[0];
  const Value& weight = node.inputs[1];
  if (!has_fixed_filters(weight.shape()) || !can_tile(input.dtype())) return {};
  if (is_depthwise(conv, weight.shape())) return depthwise_conv(builder, conv.window, input, weight);
  const auto bytes = dot_operands(builder, node);
  if (!bytes) return tiled_conv(builder, conv, input, weight, {}, gpu);
  const auto& [image, filters] = *bytes;
  const Value product = tiled_conv(builder, conv, image.data, filters, image.zero_point, gpu);
  return centre_left(builder, product, image.zero_point, weight, filter_axes(weight.shape()), false);
}

Value select_matmul(Builder& builder, const Node& node, const tir::Gpu& gpu) {
  const Value& left = node.inputs[0];
  const Value& right = node.inputs[1];
  // A vector would leave a tile all but empty. It is better off as a reduction that threads share.
  const Shape& result = node.outputs[0].shape();
  const Expr rows = right.rank() == 2 ? tir::simplify(tir::product(batch_of(result, 1))) : result.end()[-2];
  if (rows.is_integer(1) || result.back().is_integer(1) || !can_tile(left.dtype())) return {};
  const auto bytes = dot_operands(builder, node);
  if (!bytes) return tiled_matmul(builder, left, right, gpu);
  const Value product = tiled_matmul(builder, bytes->first.data, bytes->second, gpu);
  return centre_left(builder, product, bytes->first.zero_point, right, {right.rank() - 2}, true);
}

}  // namespace

Function select_gpu_algorithms(const Function& function, const tir::Gpu& gpu) {
  return Rewriter::run(function, [&](Rewriter& rewriter, const Node& node) {
    if (node.as<Conv>()) return select_conv(rewriter.builder, node, gpu);
    return node.as<MatMul>() ? select_matmul(rewriter.builder, node, gpu) : Value();
  });
}

}  // namespace ingot::graph
