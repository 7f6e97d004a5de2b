#include "plan/tiling.h"

#include <algorithm>

#include "plan/cpu/cpu_rules.h"

namespace ingot::plan {

Tile one_of_each(const std::vector<Var>& axes) {
  Tile tile;
  for (const Var& axis : axes) tile.emplace_back(axis, 1);
  return tile;
}

Tiling::Tiling(Planner& planner, const std::vector<Algorithm>& algorithms, const SharedTiles& shared)
    : planner_(planner),
      result_(algorithms.back().result),
      shared_(&shared),
      producers_(algorithms.data(), algorithms.size() - 1) {}

Loops Tiling::cut(const Tile& wanted) {
  if (is_guest_) {
    planner_.attach(result_, tiles_.back());
    return tiles_;
  }
  const int64_t choices = shared_ != nullptr ? std::ssize(shared_->choices) : 0;
  const Tile& tile =
      choices == 0 ? wanted : shared_->choices[planner_.knobs().choose("region.tile", 1, up_to(choices)) - 1];
  for (const auto& [axis, extent] : tile) {
    const bool is_of_matrix =
        std::ranges::count(result_.spatial.end() - std::min<ptrdiff_t>(2, std::ssize(result_.spatial)),
                           result_.spatial.end(), axis) != 0;
    // Every schedule tiles the last two axes further, so those keep a loop within the tile.
    tiles_.push_back(extent.is_integer(1) && !is_of_matrix ? planner_.loop(axis)
                                                           : planner_.cut(axis, extent));
  }
  Loops order = tiles_;
  for (const LoopRef& loop : planner_.loops_of(result_.spatial)) {
    if (std::ranges::count(tiles_, loop) == 0) order.push_back(loop);
  }
  if (order != planner_.loops(planner_.block(result_))) planner_.reorder(order);
  return tiles_;
}

void Tiling::share_out(const Loops& inner, double work) {
  if (is_guest_) return;
  for (auto producer = producers_.rbegin(); producer != producers_.rend(); ++producer) {
    Tiling guest(planner_, producer->result);
    guest.shared_ = shared_;
    guest.is_guest_ = true;
    guest.tiles_ = tiles_;
    producer->schedule(planner_, guest);
  }
  // A task holds whole whatever has been attached to a loop.
  Loops tasks = tiles_ + inner;
  const auto holds_more = [&](const LoopRef& loop) { return planner_.get(loop).body.as<For>() == nullptr; };
  const auto last = std::ranges::find_if(tasks, holds_more);
  for (auto loop = last; loop != tasks.end() && ++loop != tasks.end();)
    work *= static_cast<double>(ample_estimate(planner_.extent(*loop)));
  if (last != tasks.end()) tasks.erase(last + 1, tasks.end());
  parallelize(planner_, tasks, work * static_cast<double>(producers_.size() + 1));
}

}  // namespace ingot::plan
