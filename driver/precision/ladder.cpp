#include "driver/precision/ladder.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace ingot::driver {

std::vector<Rung> build_ladder(const std::vector<std::vector<Trade>>& trades, double highest_price) {
  // By the error that a second costs. Each layer's rungs are the lower convex hull of its trades, so they
  // keep their order.
  std::multimap<double, Rung> by_price;
  for (size_t layer = 0; layer < trades.size(); ++layer) {
    Trade reached;
    const auto price = [&](const Trade& next) {
      const double saved = next.saved_seconds - reached.saved_seconds;
      return saved > 0 ? (next.squared_error - reached.squared_error) / saved : INFINITY;
    };
    for (double least = 0; !trades[layer].empty();) {
      const Trade& next = *std::ranges::min_element(trades[layer], {}, price);
      if (!(price(next) <= highest_price)) break;
      least = std::max(least, price(next));
      by_price.emplace(least, Rung{layer, reached = next});
    }
  }
  std::vector<Rung> ladder;
  for (const auto& [price, rung] : by_price) ladder.push_back(rung);
  return ladder;
}

std::vector<Trade> climb(std::span<const Rung> rungs, size_t layers) {
  std::vector<Trade> reached(layers);
  for (const Rung& rung : rungs) reached[rung.layer] = rung.trade;
  return reached;
}

}  // namespace ingot::driver
