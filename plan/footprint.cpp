// Chooses the tile that several algorithms share, by what it keeps in cache and what it computes twice.

#include <algorithm>

#include "plan/tiling.h"
#include "tir/arith/interval.h"

namespace ingot::plan {
namespace {

/// What it costs to write a byte out of the second-level cache and read it back.
constexpr double kCyclesPerByte = 0.08;
constexpr double kOperationsPerCycle = 2;
constexpr int64_t kFewestTiles = 4;

/// The one place where a producer's result is read.
struct Link {
  /// The position of the reader among the algorithms.
  size_t reader;
  Block block;
  Indices indices;
  /// Whether the reader's epilogue takes it one for one.
  bool is_one_for_one;
};

class Footprints {
 public:
  Footprints(const std::vector<Algorithm>& algorithms, const std::vector<Stage>& stages, const Target& target)
      : algorithms_(algorithms), target_(target) {
    for (const Stage& stage : stages) blocks_.push_back(to_block(stage));
  }

  std::optional<SharedTiles> choose() {
    if (!std::ranges::all_of(algorithms_, [](const Algorithm& each) { return each.tileable.has_value(); }))
      return std::nullopt;
    SharedTiles shared{.column_bytes = algorithms_.back().tileable->column_bytes};
    for (size_t i = 0; i + 1 < algorithms_.size(); ++i) {
      const std::optional<Link> link = find_link(algorithms_[i]);
      if (!link) return std::nullopt;
      links_.push_back(*link);
      if (link->is_one_for_one) shared.column_bytes += algorithms_[i].tileable->column_bytes;
    }
    if (std::ranges::all_of(links_, &Link::is_one_for_one)) return shared;

    std::multimap<double, Tile> by_cost;
    for (const Tile& tile : candidates()) {
      if (const std::optional<double> cycles = cost_of(tile); cycles && *cycles < 0)
        by_cost.emplace(*cycles, tile);
    }
    for (const auto& [cycles, tile] : by_cost) shared.choices.push_back(tile);
    return by_cost.empty() ? std::nullopt : std::optional(shared);
  }

 private:
  const Block& block_of(const StageRef& stage) const {
    return *std::ranges::find_if(blocks_, [&](const Block& block) {
      return !block.axes.empty() && block.axes.front().var == stage.spatial.front();
    });
  }

  std::optional<Link> find_link(const Algorithm& producer) const {
    const Block& made = block_of(producer.result);
    const Buffer result = output_of(made);
    // It must be a product that is stored at its own axes, so that a part of it is a box of those.
    if (producer.tileable->panel == 0 || result.rank() != made.axes.size() ||
        accesses_of(made.body).back().indices !=
            Indices(producer.result.spatial.begin(), producer.result.spatial.end()))
      return std::nullopt;
    std::optional<Link> link;
    for (const Block& block : blocks_) {
      for (const Access& access : accesses_of(block.body)) {
        if (access.buffer != result || access.kind != Access::Kind::Read) continue;
        const auto reader = std::ranges::find_if(algorithms_, [&](const Algorithm& each) {
          return &block == &block_of(each.result) || &block == &block_of(each.tileable->sum);
        });
        if (reader == algorithms_.end() || (link && link->indices != access.indices)) return std::nullopt;
        const bool is_one_for_one = reader->name == producer.name &&
                                    reader->tileable->panel == producer.tileable->panel && !block.init &&
                                    block.axes.size() == result.rank() &&
                                    reads_at_own_axes(block, result, result.rank());
        if (!block.init && !is_one_for_one) return std::nullopt;
        link = {static_cast<size_t>(reader - algorithms_.begin()), block, access.indices, is_one_for_one};
      }
    }
    return link;
  }

  /// Strips of all lengths. Where the producers' columns are the result's own, a strip may be one panel wide.
  std::vector<Tile> candidates() const {
    const Algorithm& root = algorithms_.back();
    const Tileable& tileable = *root.tileable;
    const auto strip_axis = std::ranges::find(root.result.spatial, tileable.strip_axis);
    if (strip_axis == root.result.spatial.end()) return {};
    const Expr length = block_of(root.result).axes[strip_axis - root.result.spatial.begin()].extent;
    std::vector<Tile> tiles;
    for (const int64_t steps : {64, 48, 32, 24, 16, 12, 8, 6, 4, 3, 2}) {
      const int64_t all_steps = tiles_in(estimate(length), tileable.strip_step);
      Tile tile = one_of_each({root.result.spatial.begin(), strip_axis});
      tile.emplace_back(*strip_axis, tiles_in(all_steps, tiles_in(all_steps, steps)) * tileable.strip_step);
      if (tileable.panel == 0) tile.emplace_back(root.result.n(), algorithms_.front().tileable->panel);
      if (tiles.empty() || tiles.back() != tile) tiles.push_back(std::move(tile));
    }
    return tiles;
  }

  /// The cycles that sharing this tile adds, which are negative if it pays. Gives nothing if it does not fit.
  std::optional<double> cost_of(const Tile& tile) const {
    std::vector<Shape> parts(algorithms_.size());
    double tiles = 1;
    for (const Axis& axis : block_of(algorithms_.back().result).axes) {
      const auto cut = std::ranges::find(tile, axis.var, &Tile::value_type::first);
      parts.back().push_back(cut == tile.end() ? axis.extent : cut->second);
      tiles *= static_cast<double>(tiles_in(estimate(axis.extent), estimate(parts.back().back())));
    }
    double cycles = 0;
    int64_t bytes = algorithms_.back().tileable->column_bytes * estimate(parts.back().back());
    for (size_t i = links_.size(); i-- > 0;) {
      const Block& made = block_of(algorithms_[i].result);
      const Buffer result = output_of(made);
      parts[i] = part_read(links_[i], parts[links_[i].reader], result->shape);
      const Expr elements = simplify(product(parts[i]));
      if (!elements.is_integer()) return std::nullopt;
      bytes += elements.integer() * bytes_of(result->dtype) +
               algorithms_[i].tileable->column_bytes * parts[i].back().integer();

      // A strip that is one panel wide reads all of its left operand, and so does the next.
      if (parts[i].back() != result->shape.back() &&
          elements.integer() / parts[i].back().integer() * algorithms_[i].tileable->column_bytes >
              target_.level2_bytes / 3)
        return std::nullopt;
      const auto whole = static_cast<double>(estimate(simplify(product(result->shape))));
      const double repeated = std::max(tiles * static_cast<double>(elements.integer()) - whole, 0.0);
      const double depth = static_cast<double>(algorithms_[i].tileable->column_bytes) / sizeof(float);
      cycles += repeated * (depth + work_of(made)) / (kOperationsPerCycle * target_.lanes(DType::F32));
      const double whole_bytes = whole * static_cast<double>(bytes_of(result->dtype));
      if (whole_bytes > static_cast<double>(target_.level2_bytes)) cycles -= whole_bytes * kCyclesPerByte;
    }
    // The rest of the cache is for what streams through it.
    return bytes <= target_.level2_bytes / 3 && tiles >= kFewestTiles ? std::optional(cycles) : std::nullopt;
  }

  /// The extents of what a tile of the reader reads.
  static Shape part_read(const Link& link, const Shape& tile, Shape whole) {
    std::vector<Sweep> sweeps;
    for (const Axis& axis : link.block.axes)
      sweeps.push_back({axis.var, sweeps.size() < tile.size() ? tile[sweeps.size()] : axis.extent});
    for (size_t i = 0; i < whole.size(); ++i) {
      const std::optional<Interval> span = interval_of(link.indices[i], sweeps, Analyzer());
      const Expr length = span ? simplify(span->max - span->min + 1) : whole[i];
      whole[i] = whole[i].is_integer() ? simplify(minimum(length, whole[i])) : length;
    }
    return whole;
  }

  const std::vector<Algorithm>& algorithms_;
  const Target& target_;
  std::vector<Block> blocks_;
  /// One for each algorithm but the last.
  std::vector<Link> links_;
};

}  // namespace

std::optional<SharedTiles> share_tiles(const std::vector<Algorithm>& algorithms,
                                       const std::vector<Stage>& stages, const Target& target) {
  return algorithms.size() < 2 || target.gpu ? std::nullopt : Footprints(algorithms, stages, target).choose();
}

}  // namespace ingot::plan
