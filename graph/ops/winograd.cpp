#include "graph/ops/winograd.h"

#include <algorithm>
#include <cmath>

#include "graph/ops/movement.h"
#include "graph/ops/packed.h"
#include "graph/ops/round_numbers.h"

namespace ingot::graph {
namespace {

using Line = std::vector<Expr>;
using Transform = Line (*)(const Line&, int64_t m);

// The transforms along one dimension, for the points 0, ±1, ∞ and for F(4) also ±2. They are written out, and
// not as matrices, so that their common sums are computed once.

Line transform_input(const Line& d, int64_t m) {
  if (m == 2) return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
  const Expr even_at_one = d[4] - d[2] * 4;
  const Expr odd_at_one = d[3] - d[1] * 4;
  const Expr even_at_two = d[4] - d[2];
  const Expr odd_at_two = d[3] - d[1];
  return {even_at_two + (d[0] - d[2]) * 4, even_at_one + odd_at_one,     even_at_one - odd_at_one,
          even_at_two + odd_at_two * 2,    even_at_two - odd_at_two * 2, d[5] - d[3] - odd_at_two * 4};
}

Line transform_weight(const Line& g, int64_t m) {
  if (m == 2) return {g[0], (g[0] + g[1] + g[2]) / 2, (g[0] - g[1] + g[2]) / 2, g[2]};
  return {g[0] / 4,
          (g[0] + g[1] + g[2]) / -6,
          (g[0] - g[1] + g[2]) / -6,
          (g[0] + g[1] * 2 + g[2] * 4) / 24,
          (g[0] - g[1] * 2 + g[2] * 4) / 24,
          g[2]};
}

Line transform_output(const Line& p, int64_t m) {
  const Expr even_at_one = p[1] + p[2];
  const Expr odd_at_one = p[1] - p[2];
  if (m == 2) return {p[0] + even_at_one, odd_at_one - p[3]};
  const Expr even_at_two = p[3] + p[4];
  const Expr odd_at_two = p[3] - p[4];
  return {p[0] + even_at_one + even_at_two, odd_at_one + odd_at_two * 2, even_at_one + even_at_two * 4,
          odd_at_one + odd_at_two * 8 + p[5]};
}

/// Element `index` of the transform of `element(0)`, ..., `element(length - 1)`. The choice vanishes once the
/// loop over `index` is unrolled.
Expr transformed(Transform transform, int64_t m, const Expr& index, int64_t length,
                 const std::function<Expr(int64_t)>& element) {
  Line line;
  for (int64_t i = 0; i < length; ++i) line.push_back(element(i));
  const Line results = transform(line, m);
  Expr chosen = results.back();
  for (int64_t i = std::ssize(results) - 1; i-- > 0;)
    chosen = tir::select(tir::equal(index, i), results[i], chosen);
  return chosen;
}

/// From [panels, 3, 3, inputs, panel] to [panels, cells, inputs, panel], the order in which the products read
/// it.
Value transform_weights(Builder& builder, const Value& packed, int64_t m) {
  const Value cells = builder.define("winograd_weights", {packed}, [m](Definition& definition) {
    const Buffer& g = definition.input(0);
    const Buffer half =
        definition.compute("half", {g->shape[0], m + 2, 3, g->shape[3], g->shape[4]}, [&](const Indices& at) {
          return transformed(transform_weight, m, at[1], 3,
                             [&](int64_t i) { return g({at[0], i, at[2], at[3], at[4]}); });
        });
    definition.output(definition.compute(
        "weights", {g->shape[0], m + 2, m + 2, g->shape[3], g->shape[4]}, [&](const Indices& at) {
          return transformed(transform_weight, m, at[2], 3,
                             [&](int64_t j) { return half({at[0], at[1], j, at[3], at[4]}); });
        }));
  })[0];
  return reshape(builder, cells, {cells.shape()[0], (m + 2) * (m + 2), cells.shape()[3], cells.shape()[4]});
}

/// For each tile of `grid`, whether the transforms would spoil it. They spread the rounding error of its
/// largest input, or a NaN, over all its outputs. That is harmless only if every window holds a like one.
Buffer find_rough_tiles(Definition& definition, const Buffer& input, const Window& window, const Shape& area,
                        const Shape& grid, int64_t m) {
  constexpr double kMostContrast = 16;
  // The transforms magnify, and must not overflow.
  constexpr double kLargest = 0x1p80;
  // As integers, magnitudes keep their order, and NaN comes after infinity.
  const Buffer largest = definition.reduce(
      "largest", {grid[0], area[0] + 2, area[1] + 2}, Reducer::Max, {input->shape[3]},
      [&](const Indices& at, const Indices& channel) {
        const Guarded element = under_window(input, window, at, {0, 0}, channel[0]);
        return Guarded(tir::reinterpret(DType::U32, element.value) & 0x7fffffff, element.condition);
      });
  const Buffer pixel_peak = definition.compute("pixel_peak", largest->shape, largest);
  definition.keep_as("winograd.pixel_peak");
  const Buffer window_peak =
      definition.compute("window_peak", joined({grid[0]}, area), [&](const Indices& at) {
        Expr peak = pixel_peak(at);
        for (int64_t cell = 1; cell < 9; ++cell)
          peak = tir::maximum(peak, pixel_peak({at[0], at[1] + cell / 3, at[2] + cell % 3}));
        return peak;
      });
  definition.keep_as("winograd.window_peak");
  const auto over_tile = [&](std::string name, Reducer reducer) {
    return definition.reduce(
        std::move(name), grid, reducer, {m, m}, [&](const Indices& at, const Indices& within) {
          const Indices place{at[0], at[1] * m + within[0], at[2] * m + within[1]};
          return Guarded(window_peak(place), (place[1] < area[0]) & (place[2] < area[1]));
        });
  };
  const Buffer least = over_tile("least_peak", Reducer::Min);
  const Buffer greatest = over_tile("greatest_peak", Reducer::Max);
  Buffer rough = definition.compute("is_rough", grid, [&](const Indices& at) {
    const Expr low = tir::reinterpret(DType::F32, least(at));
    const Expr high = tir::reinterpret(DType::F32, greatest(at));
    return ~((high <= low * tir::like(low, kMostContrast)) & (high <= tir::like(high, kLargest)));
  });
  definition.keep_as("winograd.is_rough");
  return rough;
}

/// Whether a filter was made by hand or for an exact result, as those that count, select or shift are. The
/// transforms would lose the exactness of its whole numbers, and mix in the inputs that its zeros leave out.
bool is_designed(std::span<const float> filter) {
  // A few are chance. One more could leave out a whole channel.
  constexpr int kMostZeros = 8;
  // Training leaves some filters so faint that most of their weights are zero.
  constexpr float kFaint = 0x1p-60;
  if (std::ranges::all_of(filter, [](float weight) { return std::abs(weight) < kFaint; })) return false;
  return are_round_numbers(filter) || std::ranges::count(filter, 0.0F) > kMostZeros;
}

/// The inputs are the image, the transformed weights, and the weights as they were for the rough tiles.
struct WinogradConv final : Operator {
  std::string name() const override { return fmt::format("winograd{}", m); }
  std::string attributes() const override { return to_string(window); }

  void define(Definition& definition) const override {
    const Buffer& input = definition.input(0);
    const Buffer& weights = definition.input(1);
    const Expr inputs = input->shape[3];
    const Shape area = window_extents(definition, input->shape, window);
    const Shape grid{input->shape[0], definition.size(tir::ceil_div(area[0], m)),
                     definition.size(tir::ceil_div(area[1], m))};
    const Expr tiles = tir::product(grid);
    const int64_t side = m + 2;
    const auto corner_of = [&](const Expr& tile) {
      const Indices at = tir::unflatten_index(tile, grid);
      return Indices{at[0], at[1] * m, at[2] * m};
    };

    const Buffer rough = find_rough_tiles(definition, input, window, area, grid, m);
    const auto is_rough = [&](const Expr& tile) { return rough(tir::unflatten_index(tile, grid)); };

    const Buffer patch = definition.compute("patch", {tiles, side, side, inputs}, [&](const Indices& at) {
      const Guarded element = under_window(input, window, corner_of(at[0]), {at[1], at[2]}, at[3]);
      return tir::if_else(element.condition, element.value, tir::like(element.value, 0));
    });
    definition.keep_as("winograd.patch");
    const Buffer half_in = definition.compute("half_in", patch->shape, [&](const Indices& at) {
      return transformed(transform_input, m, at[1], side,
                         [&](int64_t i) { return patch({at[0], i, at[2], at[3]}); });
    });
    definition.keep_as("winograd.half_in");
    const Buffer cells = definition.compute("cells", patch->shape, [&](const Indices& at) {
      return transformed(transform_input, m, at[2], side,
                         [&](int64_t j) { return half_in({at[0], at[1], j, at[3]}); });
    });
    definition.keep_as("winograd.cells");

    const Buffer sum = panel_product(
        definition, {side * side, tiles, outputs}, {inputs}, weights->shape.back().integer(),
        [&](const Indices& row, const Indices& k) {
          return cells({row[1], tir::floor_div(row[0], side), tir::floor_mod(row[0], side), k[0]});
        },
        [&](const Indices& cell, const Expr& panel, const Indices& within) {
          return weights(joined({panel, cell[0]}, within));
        });
    const Buffer products =
        definition.compute("products", sum->shape, [&](const Indices& at) { return sum(at); });
    definition.keep_as("winograd.products");

    const Buffer direct = definition.reduce(
        "direct", {tiles, m, m, outputs}, Reducer::Sum, {3, 3, inputs},
        [&](const Indices& at, const Indices& k) {
          const Guarded element =
              under_window(input, window, corner_of(at[0]), {at[1] + k[0], at[2] + k[1]}, k[2]);
          const Expr panel = weights->shape.back();
          const Expr weight = definition.input(2)(
              joined(joined({tir::floor_div(at[3], panel)}, k), {tir::floor_mod(at[3], panel)}));
          return Guarded(tir::if_else(element.condition, element.value, tir::like(weight, 0)) * weight,
                         is_rough(at[0]));
        });
    definition.keep_as("winograd.direct");

    const Buffer half_out = definition.compute("half_out", {tiles, m, side, outputs}, [&](const Indices& at) {
      return transformed(transform_output, m, at[1], side,
                         [&](int64_t i) { return products({i * side + at[2], at[0], at[3]}); });
    });
    definition.keep_as("winograd.half_out");
    definition.output(definition.scatter(
        "conv", {grid[0], area[0], area[1], outputs}, {tiles, m, m, outputs}, [&](const Indices& at) {
          const Indices corner = corner_of(at[0]);
          const Indices place{corner[0], corner[1] + at[1], corner[2] + at[2], at[3]};
          const Expr fast = transformed(transform_output, m, at[2], side,
                                        [&](int64_t j) { return half_out({at[0], at[1], j, at[3]}); });
          return Placed{place, tir::select(is_rough(at[0]), direct(at), fast),
                        (place[1] < area[0]) & (place[2] < area[1])};
        }));
    definition.keep_as("winograd.output");
  }

  Window window;
  Expr outputs;
  int64_t m = 0;
};

}  // namespace

bool has_winograd_form(const Conv& conv, const Value& weight) {
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return conv.groups == 1 && conv.window.size() == 2 && std::ranges::all_of(conv.window, is_plain) &&
         weight.dtype() == DType::F32;
}

bool suits_winograd(const Conv& conv, const Value& weight) {
  if (!has_winograd_form(conv, weight) || !weight->data) return false;
  const std::span weights = weight->data->values<float>();
  const size_t length = 9 * weight.shape()[1].integer();
  for (size_t start = 0; start < weights.size(); start += length) {
    if (is_designed(weights.subspan(start, length))) return false;
  }
  constexpr float kLargest = 0x1p20;
  return std::ranges::all_of(weights, [](float element) { return std::abs(element) < kLargest; });
}

Expr count_winograd_tiles(const Shape& output, int64_t m) {
  return output[0] * tir::ceil_div(output[1], m) * tir::ceil_div(output[2], m);
}

Value winograd_conv(Builder& builder, const Window& window, const Value& input, const Value& weight,
                    int64_t m, int64_t panel) {
  WinogradConv op;
  op.window = window;
  op.outputs = weight.shape()[0];
  op.m = m;
  const Value packed = pack_panels(builder, transpose(builder, weight, {2, 3, 1, 0}), 0, panel);
  return builder.emit(std::move(op), {input, transform_weights(builder, packed, m), packed});
}

}  // namespace ingot::graph
