#include "graph/ops/movement.h"
#include "graph/ops/window.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace ingot::graph {

namespace {

/// A run of positions along one axis, whose windows have the same cells inside the input.
struct Band {
  int64_t first = 0;
  int64_t positions = 0;
  int64_t first_cell = 0;
  int64_t cells = 0;
};

/// Gives nothing unless they are few, and leave out a good part of the work.
std::vector<Band> find_bands(const WindowAxis& axis, const Expr& input, const Expr& output) {
  constexpr int64_t kLongest = 1024;
  constexpr int64_t kLeastDilation = 4;
  constexpr size_t kMostBands = 3;
  if (axis.dilation < kLeastDilation || axis.stride != 1 || axis.kernel > kLongest ||
      !axis.pad_before.is_integer() || !input.is_integer() || !output.is_integer() ||
      output.integer() > kLongest)
    return {};
  std::vector<Band> bands;
  int64_t work = 0;
  for (int64_t position = 0; position < output.integer(); ++position) {
    Band own{.first = position, .positions = 1};
    for (int64_t cell = 0; cell < axis.kernel; ++cell) {
      const int64_t source = position + cell * axis.dilation - axis.pad_before.integer();
      if (source < 0) ++own.first_cell;
      if (source >= 0 && source < input.integer()) ++own.cells;
    }
    if (own.cells == 0) return {};
    work += own.cells;
    if (!bands.empty() && bands.back().first_cell == own.first_cell && bands.back().cells == own.cells) {
      ++bands.back().positions;
    } else {
      bands.push_back(own);
    }
  }
  return bands.size() <= kMostBands && 10 * work <= 9 * output.integer() * axis.kernel ? bands
                                                                                       : std::vector<Band>();
}

/// Cuts the axes from `axis` on into bands.
Value convolve_in_bands(Builder& builder, const Conv& conv, const Value& input, const Value& weight,
                        const std::vector<std::vector<Band>>& bands, size_t axis) {
  if (axis == bands.size()) return builder.emit(conv, {input, weight});
  if (bands[axis].empty()) return convolve_in_bands(builder, conv, input, weight, bands, axis + 1);
  std::vector<Value> parts;
  for (const Band& band : bands[axis]) {
    Conv part = conv;
    WindowAxis& window = part.window[axis];
    const Expr start = tir::simplify(window.source(band.first, band.first_cell));
    window = {.kernel = band.cells, .dilation = window.dilation};
    parts.push_back(convolve_in_bands(
        builder, part, slice(builder, input, axis + 1, {start, band.positions + window.span() - 1}),
        slice(builder, weight, axis + 2, {band.first_cell, band.cells}), bands, axis + 1));
  }
  return concat(builder, parts, axis + 1);
}

}  // namespace

Function skip_padding(const Function& function) {
  return Rewriter::run(function, [](Rewriter& rewriter, const Node& node) -> Value {
    const auto* conv = node.as<Conv>();
    // A depthwise convolution tests each cell anyway.
    if (conv == nullptr || conv->groups != 1 || node.inputs.size() != 2 || !node.inputs[1]->is_constant)
      return {};
    std::vector<std::vector<Band>> bands;
    for (size_t axis = 0; axis < conv->window.size(); ++axis)
      bands.push_back(find_bands(conv->window[axis], node.inputs[0].shape()[axis + 1],
                                 node.outputs[0].shape()[axis + 1]));
    if (bands.size() > 2 || std::ranges::all_of(bands, &std::vector<Band>::empty)) return {};
    return convolve_in_bands(rewriter.builder, *conv, node.inputs[0], node.inputs[1], bands, 0);
  });
}

}  // namespace ingot::graph
