// A pool's window is a box, and neither a maximum nor a sum depends on the order of its terms. So it can be
// reduced one axis at a time, which takes the sum of the window's sides in place of their product.

#include "graph/ops/window.h"
#include "plan/algorithms/algorithms.h"
#include "plan/algorithms/windows.h"
#include "plan/cpu/cpu_rules.h"

namespace ingot::plan {
namespace {

/// What it costs to store a partial result and fetch it again, in terms of a reduction.
constexpr double kTripThroughMemory = 4;
/// A whole window shares its loads among neighbouring positions, so fewer terms alone do not pay. This takes
/// 5×5, and 7×7 with strides of two, but not 3×3×3.
constexpr double kLeastGain = 1.65;

/// The spatial axes of each pass, outermost first. An axis of one cell has nothing to reduce, and its stride
/// and padding go with the first pass.
std::vector<std::vector<size_t>> axes_of_passes(const graph::Window& window) {
  std::vector<std::vector<size_t>> passes;
  for (size_t i = 0; i < window.size(); ++i) {
    if (window[i].kernel > 1) passes.push_back({i});
  }
  for (size_t i = 0; i < window.size() && !passes.empty(); ++i) {
    if (window[i].kernel == 1) passes.front().push_back(i);
  }
  return passes;
}

/// How many times less work the passes are than whole windows. A pass runs at all the input's positions along
/// the axes that are still to be reduced, so strides and unpadded borders take from the gain.
double gain_of(const graph::Window& window, const Shape& input, const Shape& output) {
  double whole = 1;
  double separate = 0;
  double positions = 1;
  for (size_t i = window.size(); i-- > 0;) {
    if (window[i].kernel == 1) continue;
    const auto cells = static_cast<double>(window[i].kernel);
    separate += positions * (cells + (separate > 0 ? kTripThroughMemory : 0));
    whole *= cells;
    const Expr& from = input[i + 1];
    const Expr& to = output[i + 1];
    positions *= from.is_integer() && to.is_integer()
                     ? static_cast<double>(from.integer()) / static_cast<double>(to.integer())
                     : static_cast<double>(window[i].stride);
  }
  return whole / separate;
}

/// A tensor that is read with its channels last, however it is stored.
struct Image {
  Shape shape;
  Draft::Element element;
};

/// The element under one cell of a window that moves along `axes` only, unless that is padding.
Guarded under_cell(const Image& image, const graph::Window& window, const std::vector<size_t>& axes,
                   Indices at, const Expr& cell) {
  std::vector<Expr> inside;
  for (const size_t axis : axes) {
    Expr& index = at[axis + 1];
    index = window[axis].source(index, axis == axes.front() ? cell : 0);
    inside.push_back((index >= 0) & (index < image.shape[axis + 1]));
  }
  return {image.element(at), tir::all_of(inside)};
}

struct Pass {
  StageRef total;
  StageRef result;
};

}  // namespace

std::optional<Algorithm> separable_pool(Draft& draft) {
  const auto* pool = draft.node.as<graph::Pool>();
  if (pool == nullptr) return std::nullopt;
  const graph::Window& window = pool->window;
  const Buffer input = draft.definition.input(0);
  const Shape& output = draft.plain.outputs().front()->shape;
  const std::vector<std::vector<size_t>> all_axes = axes_of_passes(window);
  if (all_axes.size() < 2 || simplify(product(input->shape)).is_integer(0) ||
      simplify(product(output)).is_integer(0))
    return std::nullopt;
  const double gain = gain_of(window, input->shape, output);
  if (gain <= 1 || !draft.kernel.knobs().toggle("algorithm.separable_pool", gain >= kLeastGain))
    return std::nullopt;

  const graph::Permutation order = order_for_vectors(draft, output);
  const auto point = [&](const Indices& at) { return point_of_pool(draft, order, at); };
  Image image{input->shape, [&](const Indices& at) { return graph::widen(input(at)); }};
  std::vector<Pass> passes;
  for (const std::vector<size_t>& axes : all_axes) {
    Shape shape = image.shape;
    for (const size_t axis : axes) shape[axis + 1] = output[axis + 1];
    const Shape domain = graph::permute(shape, order);
    const StageRef total = draft.reduce(
        "total", domain, *draft.plain.stages().front().reducer, {window[axes.front()].kernel},
        [&](const Indices& at, const Indices& cell) {
          return under_cell(image, window, axes, graph::permute(at, graph::inverse(order)), cell.front());
        });
    const StageRef result = &axes == &all_axes.back() ? draft.finish(domain, point, total)
                                                      : draft.store("partial", domain, total);
    passes.push_back({total, result});
    image = {shape, [&order, result](const Indices& at) { return result(graph::permute(at, order)); }};
  }
  return Algorithm{"separable_pool", passes.back().result, [=](Planner& planner, Tiling& tiling) {
                     schedule_window(planner, tiling, passes.back().result, passes.back().total);
                     for (const Pass& pass : std::span(passes).first(passes.size() - 1)) {
                       Tiling own(planner, pass.result);
                       schedule_window(planner, own, pass.result, pass.total);
                       planner.mark_done(planner.block(pass.result));
                     }
                   }};
}

}  // namespace ingot::plan
