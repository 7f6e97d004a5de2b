#include <algorithm>

#include "graph/algorithms/trees.h"
#include "graph/ops/attention.h"
#include "graph/ops/integer_product.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/packed.h"
#include "graph/ops/winograd.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/select_gpu_algorithms.h"
#include "tir/arith/analyzer.h"
#include "tir/arith/estimate.h"
#include "tir/rules/cpu/register_tile.h"

namespace ingot::graph {
namespace {

/// Weights come from main memory on every run, and are prefetched while the products before them are
/// computed.
double with_streaming(double cycles, int64_t weights) {
  constexpr double kBytesPerCycle = 6;
  const double streaming = static_cast<double>(weights) * sizeof(float) / kBytesPerCycle;
  return std::max(cycles, streaming) + 0.1 * std::min(cycles, streaming);
}

struct WinogradChoice {
  int64_t m;
  int64_t panel;
  double cycles;
};

WinogradChoice cost_of_winograd(const Shape& output, int64_t inputs, int64_t m, const tir::Target& target) {
  const Expr tiles = tir::simplify(count_winograd_tiles(output, m));
  const int64_t outputs = output.back().integer();
  const int64_t cells = (m + 2) * (m + 2);
  const int64_t lanes = target.lanes(DType::F32);
  const tir::RegisterTile tile = tir::choose_tile(target, DType::F32, tiles, inputs, outputs);
  // Each vector of each cell is transformed, stored and loaded again, on the way in and on the way out.
  constexpr double kCyclesPerVector = 5;
  const int64_t tile_vectors = cells * ((inputs + lanes - 1) / lanes + (outputs + lanes - 1) / lanes);
  return {
      m, tile.columns,
      with_streaming(tile.cycles * static_cast<double>(cells), cells * inputs * outputs) +
          kCyclesPerVector * static_cast<double>(tile_vectors) * static_cast<double>(tir::estimate(tiles))};
}

/// Strips overlap, so a few rows are computed twice. That pays only if each element takes few products, and
/// the whole result would leave the cache.
bool is_expansion(const Node& node, const tir::Target& target) {
  constexpr int64_t kMostInputs = 32;
  const Conv& conv = *node.as<Conv>();
  const auto is_pointwise = [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && !axis.is_padded();
  };
  const Shape& output = node.outputs[0].shape();
  if (conv.groups != 1 || conv.window.size() != 2 || !std::ranges::all_of(conv.window, is_pointwise))
    return false;
  const Expr image = tir::simplify(tir::product(std::span(output).subspan(1)));
  return image.is_integer() && image.integer() * static_cast<int64_t>(sizeof(float)) > target.level2_bytes &&
         node.inputs[1].shape()[1].integer() <= kMostInputs;
}

Value try_winograd(Builder& builder, const Node& node, const tir::Target& target, tir::Knobs& knobs) {
  const Conv& conv = *node.as<Conv>();
  const Value& input = node.inputs[0];
  const Value& weight = node.inputs[1];
  const Shape& output = node.outputs[0].shape();
  if (!suits_winograd(conv, weight)) return {};

  const auto cost = [&](int64_t m) {
    return cost_of_winograd(output, weight.shape()[1].integer(), m, target);
  };
  const WinogradChoice best = std::ranges::min({cost(2), cost(4)}, {}, &WinogradChoice::cycles);
  const double direct = with_streaming(packed_conv_tile(conv, input, weight, target).cycles,
                                       tir::estimate(tir::product(weight.shape())));
  const bool pays = best.cycles < 0.9 * direct;
  const int64_t m = knobs.choose("algorithm.winograd", pays ? best.m : 0, {0, 2, 4});
  if (m == 0) return {};
  const int64_t panel =
      tir::choose_panel(knobs, "algorithm.panel", cost(m).panel, target, DType::F32, output.back());
  return winograd_conv(builder, conv.window, input, weight, m, panel);
}

Value select_conv(Builder& builder, const Node& node, const tir::Target& target, tir::Knobs& knobs) {
  const Conv& conv = *node.as<Conv>();
  const Value& input = node.inputs[0];
  const Value& weight = node.inputs[1];
  if (!has_fixed_filters(weight.shape())) return {};
  if (is_depthwise(conv, weight.shape())) return depthwise_conv(builder, conv.window, input, weight);

  if (const auto bytes =
          suits_integer_conv(conv, weight.shape()) ? byte_operands(builder, node) : std::nullopt)
    return integer_conv(builder, conv, bytes->first, bytes->second, target, knobs);

  if (Value result = try_winograd(builder, node, target, knobs)) return result;
  return packed_conv(builder, conv, input, weight, target, knobs, is_expansion(node, target));
}

Value select_matmul(Builder& builder, const Node& node, const tir::Target& target, tir::Knobs& knobs) {
  const Value& left = node.inputs[0];
  const Value& right = node.inputs[1];
  // A matrix times a vector is so many dot products. And packing at run time costs as much as a row or two.
  const bool is_vector = right.shape().back().is_integer(1);
  const bool is_one_row = !right->is_constant && left.shape().end()[-2].is_integer(1);
  if (is_vector || is_one_row) return {};
  if (const auto bytes = byte_operands(builder, node))
    return integer_matmul(builder, bytes->first, bytes->second, target, knobs);
  return packed_matmul(builder, left, right, target, knobs);
}

}  // namespace

Function select_algorithms(const Function& function, const tir::Target& target) {
  NodeKnobs usual;
  return select_algorithms_with(function, target, usual);
}

Function select_algorithms_with(const Function& function, const tir::Target& target, NodeKnobs& knobs) {
  if (target.gpu) return select_gpu_algorithms(function, *target.gpu);
  return Rewriter::run(function, [&](Rewriter& rewriter, const Node& node) {
    tir::Knobs& own = knobs[node.outputs[0]];
    if (node.as<Conv>()) return select_conv(rewriter.builder, node, target, own);
    if (node.as<MatMul>()) return select_matmul(rewriter.builder, node, target, own);
    if (node.as<TreeEnsemble>()) return walk_trees(rewriter.builder, node, target);
    return repack_attention(rewriter.builder, node, target, own);
  });
}

}  // namespace ingot::graph
