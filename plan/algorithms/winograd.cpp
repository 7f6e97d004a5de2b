// Winograd's F(m×m, 3×3). A tile of (m + 2)² inputs is transformed so that the convolution becomes one
// multiplication for each of its cells, and the result is transformed back to m² outputs. Summed over
// channels, each cell's multiplications are a matrix product. F(4×4) does a quarter of the direct method's
// multiplications with weights four times as large, and F(2×2) does 4/9 with weights 16/9 as large.
//
// The transforms mix a tile's inputs, though each output should depend on its own window alone. So a tile
// whose windows differ much in magnitude, or that is not finite, is computed directly.

#include "plan/algorithms/winograd.h"

#include <algorithm>
#include <cmath>

#include "graph/ops/round_numbers.h"
#include "graph/ops/window.h"
#include "plan/algorithms/algorithms.h"
#include "plan/algorithms/winograd_transforms.h"
#include "plan/cpu/cpu_rules.h"
#include "plan/cpu/product.h"

namespace ingot::plan {
namespace {

/// Whether the convolution is a dense 3×3 one with no stride or dilation, that sums in f32.
bool has_winograd_form(const Node& node) {
  const auto* conv = node.as<graph::Conv>();
  const auto is_plain = [](const graph::WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return conv != nullptr && conv->groups == 1 && conv->window.size() == 2 &&
         std::ranges::all_of(conv->window, is_plain) &&
         graph::accumulator_of(node.inputs[1].dtype()) == DType::F32 && node.inputs[1]->is_constant;
}

/// Whether a filter was made by hand or for an exact result, as those that count, select or shift are. The
/// transforms would lose the exactness of its whole numbers, and mix in the inputs that its zeros leave out.
bool is_designed(std::span<const float> filter) {
  // A few are chance. One more could leave out a whole channel.
  constexpr int kMostZeros = 8;
  // Training leaves some filters so faint that most of their weights are zero.
  constexpr float kFaint = 0x1p-60;
  if (std::ranges::all_of(filter, [](float weight) { return std::abs(weight) < kFaint; })) return false;
  return graph::are_round_numbers(filter) || std::ranges::count(filter, 0.0F) > kMostZeros;
}

/// Whether the weights are at hand, and are such as training leaves.
bool are_learned(const Value& weight) {
  if (!weight->data) return false;
  const Tensor& data = *weight->data;
  std::vector<float> widened(data.dtype() == DType::F32 ? 0 : data.size());
  for (size_t i = 0; i < widened.size(); ++i)
    widened[i] =
        static_cast<float>(runtime::load_number(data.dtype(), static_cast<const uint16_t*>(data.data()) + i));
  const std::span weights = widened.empty() ? data.values<float>() : std::span<const float>(widened);
  const size_t length = 9 * weight.shape()[1].integer();
  for (size_t start = 0; start < weights.size(); start += length) {
    if (is_designed(weights.subspan(start, length))) return false;
  }
  constexpr float kLargest = 0x1p20;
  return std::ranges::all_of(weights, [](float element) { return std::abs(element) < kLargest; });
}

/// The best register tile for F(m×m), with the cycles of the whole convolution.
RegisterTile cost_of(const Shape& output, int64_t inputs, int64_t m, const Target& target) {
  const Expr tiles = simplify(output[0] * ceil_div(output[1], m) * ceil_div(output[2], m));
  const int64_t outputs = output.back().integer();
  const int64_t cells = (m + 2) * (m + 2);
  const int64_t lanes = target.lanes(DType::F32);
  RegisterTile tile = choose_tile(target, DType::F32, tiles, inputs, outputs);
  // Each vector of each cell is transformed, stored and loaded again, on the way in and on the way out.
  constexpr double kCyclesPerVector = 5;
  const int64_t tile_vectors = cells * (tiles_in(inputs, lanes) + tiles_in(outputs, lanes));
  tile.cycles = with_streaming(tile.cycles * static_cast<double>(cells),
                               cells * inputs * outputs * bytes_of(DType::F32)) +
                kCyclesPerVector * static_cast<double>(tile_vectors) * static_cast<double>(estimate(tiles));
  return tile;
}

/// A stage over the cells of each tile.
struct TileStage : StageRef {
  TileStage() = default;
  TileStage(const StageRef& stage)
      : StageRef(stage), tile(spatial[0]), row(spatial[1]), column(spatial[2]), channel(spatial[3]) {}

  Var tile;
  Var row;
  Var column;
  Var channel;
};

class Winograd {
 public:
  Winograd(Draft& draft, int64_t m, int64_t panel) : m_(m), side_(m + 2) {
    const graph::Window& window = draft.node.as<graph::Conv>()->window;
    const Buffer& input = draft.definition.input(0);
    const Buffer& filters = draft.definition.input(1);
    const Shape& output = draft.plain.outputs().front()->shape;
    const Expr& inputs = filters->shape[1];
    const Expr& outputs = output.back();
    const Shape area{output[1], output[2]};
    const Shape grid{output[0], draft.definition.size(ceil_div(area[0], m)),
                     draft.definition.size(ceil_div(area[1], m))};
    const Expr tiles = product(grid);
    const auto corner_of = [&](const Expr& tile) {
      const Indices at = unflatten_index(tile, grid);
      return Indices{at[0], at[1] * m, at[2] * m};
    };
    const auto under = [&](const Expr& tile, const Indices& cell, const Expr& channel) {
      const Guarded element = under_window(input, window, corner_of(tile), cell, channel);
      return if_else(element.condition, widen(element.value), constant(DType::F32, 0));
    };
    const auto pack_cells = [&](const std::string& name, int64_t rows, int64_t columns, const auto& element) {
      return pack_weights(draft, name, {}, {rows, columns, inputs}, outputs, panel,
                          [&](const Indices&, const Indices& k, const Expr& channel) {
                            return element(k[0], k[1], k[2], channel);
                          });
    };
    using Index = const Expr&;

    const Panels plain = pack_cells("filters", 3, 3, [&](Index y, Index x, Index in, Index out) {
      return widen(filters({out, in, y, x}));
    });
    const Panels half = pack_cells("half_weights", side_, 3, [&](Index y, Index x, Index in, Index out) {
      return transformed(transform_weight, m, y, 3, [&](int64_t i) { return plain({}, {i, x, in}, out); });
    });
    const Panels weights = pack_cells("weights", side_, side_, [&](Index y, Index x, Index in, Index out) {
      return transformed(transform_weight, m, x, 3, [&](int64_t j) { return half({}, {y, j, in}, out); });
    });

    strip_ = weights.strip();

    const StageRef rough = find_rough_tiles(draft, window, area, grid);
    const auto is_rough = [&](const Expr& tile) { return rough(unflatten_index(tile, grid)); };

    const Shape patches{tiles, side_, side_, inputs};
    patch_ =
        draft.store("patch", patches, [&](const Indices& at) { return under(at[0], {at[1], at[2]}, at[3]); });
    half_in_ = draft.store("half_in", patches, [&](const Indices& at) {
      return transformed(transform_input, m, at[1], side_,
                         [&](int64_t i) { return patch_({at[0], i, at[2], at[3]}); });
    });
    cells_ = draft.store("cells", patches, [&](const Indices& at) {
      return transformed(transform_input, m, at[2], side_,
                         [&](int64_t j) { return half_in_({at[0], at[1], j, at[3]}); });
    });

    const Shape matrices{side_, side_, tiles, outputs};
    product_ = sum_panels(draft, matrices, {inputs}, panel, [&](const Indices& at, const Indices& k) {
      return cells_({at[2], at[0], at[1], k[0]}) * weights({}, {at[0], at[1], k[0]}, at[3]);
    });
    products_ = draft.store("products", matrices, product_.sum);

    direct_ =
        draft.reduce("direct", {tiles, m, m, outputs}, Reducer::Sum, {3, 3, inputs},
                     [&](const Indices& at, const Indices& k) {
                       return Guarded(under(at[0], {at[1] + k[0], at[2] + k[1]}, k[2]) * plain({}, k, at[3]),
                                      is_rough(at[0]));
                     });
    half_out_ = draft.store("half_out", {tiles, m, side_, outputs}, [&](const Indices& at) {
      return transformed(transform_output, m, at[1], side_,
                         [&](int64_t i) { return products_({i, at[2], at[0], at[3]}); });
    });
    draft.definition.output(
        draft.definition.scatter("conv", output, {tiles, m, m, outputs}, [&](const Indices& at) {
          const Indices corner = corner_of(at[0]);
          const Indices place{corner[0], corner[1] + at[1], corner[2] + at[2], at[3]};
          const Expr fast = transformed(transform_output, m, at[2], side_,
                                        [&](int64_t j) { return half_out_({at[0], at[1], j, at[3]}); });
          return Placed{place, cast(input->dtype, select(is_rough(at[0]), direct_(at), fast)),
                        (place[1] < area[0]) & (place[2] < area[1])};
        }));
    result_ = draft.latest();
  }

  Algorithm algorithm() const {
    return {"winograd", result_, std::bind_front(&Winograd::schedule, *this), std::nullopt,
            "winograd" + std::to_string(m_)};
  }

 private:
  /// For each tile of `grid`, whether the transforms would spoil it. They spread the rounding error of its
  /// largest input, or a NaN, over all its outputs. That is harmless only if every window holds a like one.
  StageRef find_rough_tiles(Draft& draft, const graph::Window& window, const Shape& area, const Shape& grid) {
    constexpr double kMostContrast = 16;
    // The transforms magnify, and must not overflow.
    constexpr double kLargest = 0x1p80;
    const Buffer& input = draft.definition.input(0);
    // As integers, magnitudes keep their order, and NaN comes after infinity.
    const StageRef largest = draft.reduce(
        "largest", {grid[0], area[0] + 2, area[1] + 2}, Reducer::Max, {draft.definition.input(1)->shape[1]},
        [&](const Indices& at, const Indices& channel) {
          const Guarded element = under_window(input, window, at, {0, 0}, channel[0]);
          return Guarded(reinterpret(DType::U32, widen(element.value)) & 0x7fffffff, element.condition);
        });
    const StageRef pixel_peak = draft.store("pixel_peak", largest.buffer->shape, largest);
    window_peak_ = draft.store("window_peak", joined({grid[0]}, area), [&](const Indices& at) {
      Expr peak = pixel_peak(at);
      for (int64_t cell = 1; cell < 9; ++cell)
        peak = maximum(peak, pixel_peak({at[0], at[1] + cell / 3, at[2] + cell % 3}));
      return peak;
    });
    const auto over_tile = [&](const std::string& name, Reducer reducer) {
      return draft.reduce(name, grid, reducer, {m_, m_}, [&](const Indices& at, const Indices& within) {
        const Indices place{at[0], at[1] * m_ + within[0], at[2] * m_ + within[1]};
        return Guarded(window_peak_(place), (place[1] < area[0]) & (place[2] < area[1]));
      });
    };
    const StageRef least = over_tile("least_peak", Reducer::Min);
    const StageRef greatest = over_tile("greatest_peak", Reducer::Max);
    return is_rough_ = draft.store("is_rough", grid, [&](const Indices& at) {
      const Expr low = reinterpret(DType::F32, least(at));
      const Expr high = reinterpret(DType::F32, greatest(at));
      return ~((high <= low * like(low, kMostContrast)) & (high <= like(high, kLargest)));
    });
  }

  /// A task takes a block of tiles and a panel of output channels. It makes the products of all cells in a
  /// buffer that fits the second-level cache, then transforms them back and runs the epilogue.
  void schedule(Planner& planner, Tiling& tiling) const {
    Knobs& knobs = planner.knobs();
    const int64_t panel = product_.panel;
    const Expr tiles = planner.extent(result_.tile);
    const int64_t inputs = estimate(planner.extent(cells_.channel));
    const int64_t weight_bytes =
        side_ * side_ * inputs * estimate(planner.extent(result_.channel)) * bytes_of(DType::F32);
    const int64_t cache = planner.target().level2_bytes;
    const int64_t tile_rows = choose_tile_rows(planner, product_);

    // Each block reads all the weights. If they stay in cache, a block can be small; if not, it must be large
    // enough to be worth the trip.
    constexpr int64_t kTilesWorthATrip = 56;
    const int64_t row_tiles = tiles_in(estimate(tiles), tile_rows);
    std::vector<int64_t> block_sizes{1, 2, 3, 4, 6, 9, 12, 18, 36};
    std::erase_if(block_sizes, [&](int64_t size) { return 2 * size > 3 * row_tiles; });
    const int64_t wanted = knobs.choose(
        "winograd.block", weight_bytes <= cache * 3 / 4 ? 2 : kTilesWorthATrip / tile_rows, block_sizes);
    const int64_t blocks = tiles_in(row_tiles, wanted);
    // With blocks enough for the threads, each transforms its own input. Otherwise that is a phase of its
    // own.
    constexpr int64_t kEnoughBlocks = 8;
    const bool is_one_phase = blocks > 1 && knobs.toggle("winograd.one_phase", blocks >= kEnoughBlocks);
    Tile tile{{result_.tile, (tiles.is_integer() ? tiles_in(row_tiles, blocks) : wanted) * tile_rows},
              {result_.channel, panel}};
    if (blocks > 1 && !is_one_phase && knobs.toggle("winograd.panels_outside", false))
      std::ranges::reverse(tile);
    const Loops tasks = tiling.cut(tile);

    unroll_transform(planner, result_, half_out_);
    schedule_direct(planner);
    row_rule(planner, planner.block(is_rough_));
    map_rule(planner, planner.block(window_peak_));
    for (const StageRef& stage : {is_rough_, window_peak_, StageRef(cells_)})
      planner.mark_done(planner.block(stage));

    planner.attach(products_, tasks.back());
    const ProductLoops product =
        tile_product(planner, product_, products_, tile_rows, TileOrder::PanelsOutside);
    // Weights that take much of the cache are pushed out of it by the cells and the products.
    if (knobs.toggle("product.prefetch_panel", weight_bytes > cache / 2 || blocks == 1))
      prefetch_next_panel(planner, product, inputs * strip_);

    if (is_one_phase) planner.attach(cells_, tasks.front());
    // With some numbers of channels, all tiles' cells would compete for the same sets of the first-level
    // cache.
    constexpr int64_t kHalfOfSets = 2048;
    const bool do_tiles_compete = side_ * side_ * inputs * bytes_of(DType::F32) % kHalfOfSets == 0;
    if (const int64_t lanes = planner.lanes(cells_); knobs.toggle("winograd.skew", do_tiles_compete))
      planner.storage_align(planner.block(cells_), planner.position(cells_.tile), 2 * lanes, lanes);
    unroll_transform(planner, cells_, half_in_);
    // A column of the patch is loaded just before it is used, which keeps down the registers in use.
    unroll_half(planner, patch_, planner.loop(half_in_.column));
    if (!is_one_phase) planner.parallel(planner.loop(cells_.tile));
    tiling.share_out({}, static_cast<double>(side_ * side_ * inputs * panel * tile_rows));
  }

  /// For a stage that is computed for a single tile and vector.
  static void unroll_half(Planner& planner, const TileStage& stage, const LoopRef& at) {
    planner.attach(stage, at, "local");
    planner.reorder(planner.loops_of({stage.column, stage.row}));
    planner.unroll_all(planner.loops_of({stage.row, stage.column}));
    planner.vectorize(planner.loop(stage.channel));
  }

  /// The two halves of a transform are unrolled over a whole tile, and vectorised across channels.
  static void unroll_transform(Planner& planner, const TileStage& second, const TileStage& first) {
    const LoopRef vectors = planner.cut(second.channel, planner.lanes(first));
    planner.reorder(Loops{vectors} + planner.loops_of({second.row, second.column, second.channel}));
    unroll_half(planner, first, vectors);
    planner.unroll_all(planner.loops_of({second.row, second.column}));
    planner.vectorize(planner.loop(second.channel));
  }

  /// Computes a rough tile a row at a time, each in registers.
  void schedule_direct(Planner& planner) const {
    planner.pad(direct_.channel, product_.panel);
    planner.attach(direct_, planner.loop(result_.tile), "local");
    planner.reorder(planner.loops_of(direct_.reduced) + planner.loops_of({direct_.column, direct_.channel}));
    planner.unroll_all({planner.loop(direct_.column),
                        planner.vectorize_by(planner.loop(direct_.channel), planner.lanes(direct_))});
  }

  int64_t m_;
  int64_t side_;
  int64_t strip_ = 0;
  StageRef window_peak_;
  StageRef is_rough_;
  TileStage patch_;
  TileStage half_in_;
  TileStage cells_;
  PanelProduct product_;
  StageRef products_;
  TileStage direct_;
  TileStage half_out_;
  TileStage result_;
};

}  // namespace

std::optional<WinogradCost> best_winograd(const Draft& draft) {
  if (!draft.contraction || !has_winograd_form(draft.node) ||
      !draft.kernel.is_constant(draft.node.inputs[1]) || !are_learned(draft.node.inputs[1]))
    return std::nullopt;
  const Shape& output = draft.node.outputs[0].shape();
  const int64_t inputs = draft.node.inputs[1].shape()[1].integer();
  const int64_t cell_bytes = inputs * output.back().integer() * bytes_of(DType::F32);
  const auto cycles = [&](int64_t m) { return cost_of(output, inputs, m, draft.target).cycles; };
  const int64_t best = cycles(4) < cycles(2) ? 4 : 2;
  const double direct = with_streaming(
      choose_tile(draft.target, DType::F32, draft.contraction->rows(), 9 * inputs, output.back()).cycles,
      9 * cell_bytes);
  // A model has 16-bit weights in order to be small, so only those that would still fit a cache are
  // transformed.
  const bool is_small = draft.node.inputs[1].dtype() == DType::F32 ||
                        (best + 2) * (best + 2) * cell_bytes <= 2 * draft.target.level2_bytes;
  return is_small && cycles(best) < 0.9 * direct ? WinogradCost{best, cycles(best)} : WinogradCost{0, direct};
}

std::optional<Algorithm> winograd(Draft& draft) {
  const std::optional<WinogradCost> best = best_winograd(draft);
  Knobs& knobs = draft.kernel.knobs();
  const int64_t m = best ? knobs.choose("algorithm.winograd", best->m, {0, 2, 4}) : 0;
  if (m == 0) return std::nullopt;
  const Shape& output = draft.node.outputs[0].shape();
  const int64_t usual = cost_of(output, draft.node.inputs[1].shape()[1].integer(), m, draft.target).columns;
  return Winograd(draft, m,
                  choose_panel(knobs, "algorithm.panel", usual, draft.target, DType::F32, output.back()))
      .algorithm();
}

graph::ValueSet find_winograd_filters(const graph::Function& function) {
  graph::ValueSet wanted;
  for (auto node = function.nodes.rbegin(); node != function.nodes.rend(); ++node) {
    if (has_winograd_form(*node)) wanted.insert(node->inputs[1]);
    if (std::ranges::any_of(node->outputs, [&](const Value& output) { return wanted.contains(output); }))
      wanted.insert(node->inputs.begin(), node->inputs.end());
  }
  return wanted;
}

}  // namespace ingot::plan
