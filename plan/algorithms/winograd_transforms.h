#pragma once

#include <functional>

#include "plan/vocabulary.h"

namespace ingot::plan {

using Line = std::vector<Expr>;
using Transform = Line (*)(const Line&, int64_t m);

// The transforms along one dimension, for the points 0, ±1, ∞ and for F(4) also ±2. They are written out, and
// not as matrices, so that their common sums are computed once.

inline Line transform_input(const Line& d, int64_t m) {
  if (m == 2) return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
  const Expr even_at_one = d[4] - d[2] * 4;
  const Expr odd_at_one = d[3] - d[1] * 4;
  const Expr even_at_two = d[4] - d[2];
  const Expr odd_at_two = d[3] - d[1];
  return {even_at_two + (d[0] - d[2]) * 4, even_at_one + odd_at_one,     even_at_one - odd_at_one,
          even_at_two + odd_at_two * 2,    even_at_two - odd_at_two * 2, d[5] - d[3] - odd_at_two * 4};
}

inline Line transform_weight(const Line& g, int64_t m) {
  if (m == 2) return {g[0], (g[0] + g[1] + g[2]) / 2, (g[0] - g[1] + g[2]) / 2, g[2]};
  return {g[0] / 4,
          (g[0] + g[1] + g[2]) / -6,
          (g[0] - g[1] + g[2]) / -6,
          (g[0] + g[1] * 2 + g[2] * 4) / 24,
          (g[0] - g[1] * 2 + g[2] * 4) / 24,
          g[2]};
}

inline Line transform_output(const Line& p, int64_t m) {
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
inline Expr transformed(Transform transform, int64_t m, const Expr& index, int64_t length,
                        const std::function<Expr(int64_t)>& element) {
  Line line;
  for (int64_t i = 0; i < length; ++i) line.push_back(element(i));
  const Line results = transform(line, m);
  Expr chosen = results.back();
  for (int64_t i = std::ssize(results) - 1; i-- > 0;) chosen = select(equal(index, i), results[i], chosen);
  return chosen;
}

}  // namespace ingot::plan
