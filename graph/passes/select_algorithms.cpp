#include <algorithm>

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/packed.h"
#include "graph/ops/winograd.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "tir/arith/analyzer.h"
#include "tir/arith/estimate.h"
#include "tir/rules/cpu/register_tile.h"

namespace ingot::graph {
namespace {

/// Weights come from main memory on every run, and are prefetched while the products before them are
/// computed.
double with_streaming(double cycles, int64_t weights) {
  constexpr double kBytesPerCycle = 10;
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
  const int64_t vectors =
      tir::estimate(tiles) * cells * ((inputs + lanes - 1) / lanes + (outputs + lanes - 1) / lanes);
  return {m, tile.columns,
          with_streaming(tile.cycles * static_cast<double>(cells), cells * inputs * outputs) +
              kCyclesPerVector * static_cast<double>(vectors)};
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

Value select_conv(Builder& builder, const Node& node, const tir::Target& target) {
  const Conv& conv = *node.as<Conv>();
  const Value& input = node.inputs[0];
  const Value& weight = node.inputs[1];
  const auto extents = static_shape(weight.shape());
  if (!extents || (*extents)[0] == 0 || (*extents)[1] == 0) return {};
  const int64_t group_outputs = (*extents)[0] / conv.groups;
  if (conv.groups > 1 && group_outputs == 1 && (*extents)[1] == 1)
    return depthwise_conv(builder, conv.window, input, weight);

  const Expr pixels = tir::simplify(tir::product(batch_of(node.outputs[0].shape(), 1)));
  const Expr depth = tir::product(std::span(weight.shape()).subspan(1));
  const tir::RegisterTile direct =
      tir::choose_tile(target, accumulator_of(input.dtype()), pixels, depth, group_outputs);
  // Transforming weights on every run would take many tiles to pay for.
  if (suits_winograd(conv, weight) && weight->is_constant) {
    const Shape& output = node.outputs[0].shape();
    const WinogradChoice best = std::ranges::min({cost_of_winograd(output, (*extents)[1], 2, target),
                                                  cost_of_winograd(output, (*extents)[1], 4, target)},
                                                 {}, &WinogradChoice::cycles);
    if (best.cycles < 0.9 * with_streaming(direct.cycles, tir::estimate(depth) * group_outputs)) {
      return winograd_conv(builder, conv.window, input, weight, best.m, best.panel);
    }
  }
  return packed_conv(builder, conv, input, weight, direct.columns, is_expansion(node, target));
}

Value select_matmul(Builder& builder, const Node& node, const tir::Target& target) {
  const Value& left = node.inputs[0];
  const Value& right = node.inputs[1];
  // A matrix times a vector is so many dot products. And packing at run time costs as much as a row or two.
  const bool is_vector = right.shape().back().is_integer(1);
  const bool is_one_row = !right->is_constant && left.shape().end()[-2].is_integer(1);
  return is_vector || is_one_row ? Value() : packed_matmul(builder, left, right, target);
}

}  // namespace

Function select_algorithms(const Function& function, const tir::Target& target) {
  return Rewriter::run(function, [&](Rewriter& rewriter, const Node& node) {
    if (node.as<Conv>()) return select_conv(rewriter.builder, node, target);
    return node.as<MatMul>() ? select_matmul(rewriter.builder, node, target) : Value();
  });
}

}  // namespace ingot::graph
