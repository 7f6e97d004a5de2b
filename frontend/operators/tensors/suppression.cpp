#include "frontend/operators/tensors/sorting.h"

// NonMaxSuppression. Each class takes its boxes in the order of their scores, and keeps those that overlap no
// box that it has kept. It usually has enough after the first few, so the others are ranked only if they are
// needed.

namespace ingot::frontend {

namespace {

/// Two least coordinates, then two greatest.
using Box = std::array<Expr, 4>;

/// Intersection over union. It is NaN, which is above no threshold, for two empty boxes.
Expr overlap(const Box& a, const Box& b) {
  const auto shared_area = [](const Box& one, const Box& other) {
    const auto side = [&](size_t d) {
      return maximum(minimum(one[d + 2], other[d + 2]) - maximum(one[d], other[d]), 0);
    };
    return side(0) * side(1);
  };
  const auto area = [](const Box& box) { return maximum(box[2] - box[0], 0) * maximum(box[3] - box[1], 0); };
  return shared_area(a, b) / (area(a) + area(b) - shared_area(a, b));
}

struct Settings {
  bool is_centred;
  Expr most_boxes;
  Expr overlap_threshold;
  /// Null if there is none.
  Expr score_threshold;
};

/// The work for one class of one image.
struct Suppressor {
  Indices at(const Expr& index) const { return join({group, {index}}); }

  Expr corner(const Expr& box, int64_t which) const {
    const Expr first = widen(boxes({group[0], box, which % 2}));
    const Expr second = widen(boxes({group[0], box, which % 2 + 2}));
    if (settings.is_centred) return which < 2 ? first - second / 2 : first + second / 2;
    return which < 2 ? minimum(first, second) : maximum(first, second);
  }

  Box held(const Expr& slot) const {
    return {corners({0, slot}), corners({1, slot}), corners({2, slot}), corners({3, slot})};
  }

  /// Writes the box into the next slot, and moves on from there if it is to be kept.
  Stmt consider(const Expr& box, const Expr& next) const {
    std::vector<Stmt> steps{store(kept, at(next), box)};
    for (int64_t which = 0; which < 4; ++which)
      steps.push_back(store(corners, {which, next}, corner(box, which)));
    steps.push_back(with_cell("is_hidden", tir::boolean(false), [&](const Cell& is_hidden) {
      const Stmt compare = loop("run", ceil_div(next, kLanes), [&](const Expr& run) {
        return when(~is_hidden.get(), lanes([&](const Expr& lane) {
          const Expr slot = run * kLanes + lane;
          const Expr hides =
              cast(corners->dtype, settings.overlap_threshold) < overlap(held(next), held(slot));
          return when(slot < next, is_hidden.set(maximum(is_hidden.get(), hides)));
        }));
      });
      return sequence({compare, count.set(next + cast(DType::I64, ~is_hidden.get()))});
    }));
    return sequence(steps);
  }

  Expr key(const Expr& box) const {
    const Expr score = widen(scores(at(box)));
    const Expr falling = ~sort_key(score);
    if (!settings.score_threshold) return falling;
    return select(cast(score.dtype(), settings.score_threshold) < score, falling,
                  tir::highest(falling.dtype()));
  }

  /// Each round ranks more boxes than the last, and goes on from where that stopped.
  Stmt run() const {
    constexpr int64_t kGrowth = 8;
    constexpr int64_t kMostRounds = 16;
    const Expr& all = scores->shape[2];
    return with_cell("seen", 0, [&](const Cell& seen) {
      const auto go_on = [&](const Expr& wanted, const Expr& first) {
        const Ranking ranking{all, wanted, std::bind_front(&Suppressor::key, this),
                              bool{settings.score_threshold}};
        return rank_first(ranking, [&](const Expr& found, const auto& item) {
          const Stmt walk = loop("rank", found - first, [&](const Expr& rank) {
            return let("next", count.get(), [&](const Expr& next) {
              return when(
                  next < settings.most_boxes,
                  let("box", item(first + rank), [&](const Expr& box) { return consider(box, next); }));
            });
          });
          return sequence({walk, seen.set(select(found < wanted, all, found))});
        });
      };
      return loop("round", kMostRounds, [&](const Expr&) {
        return let("first", seen.get(), [&](const Expr& first) {
          const Expr wanted = minimum(maximum(first * kGrowth, settings.most_boxes * 2 + kLanes), all);
          return when((first < all) & (count.get() < settings.most_boxes),
                      let("wanted", wanted, [&](const Expr& some) { return go_on(some, first); }));
        });
      });
    });
  }

  const Settings& settings;
  Buffer boxes;
  Buffer scores;
  Buffer kept;
  Indices group;
  /// Of the boxes that have been kept, as [4, slots].
  Buffer corners;
  Cell count;
};

/// Gives the boxes that are kept, [batch, class, most boxes], and how many of each row count.
void define_suppression(Definition& definition, const Settings& settings) {
  const Buffer& boxes = definition.input(0);
  const Shape groups = part(definition.input(1)->shape, 0, 2);
  const Buffer kept = definition.buffer("kept", DType::I64, join({groups, {settings.most_boxes}}));
  const Buffer counts = definition.buffer("counts", DType::I64, groups);
  definition.procedure("suppress", groups, [&](const Indices& group) {
    return with_buffer(
        "corners", graph::accumulator_of(boxes->dtype), {4, settings.most_boxes}, [&](const Buffer& corners) {
          return with_cell("count", 0, [&](const Cell& count) {
            const Suppressor suppressor{settings, boxes, definition.input(1), kept, group, corners, count};
            return sequence({suppressor.run(), store(counts, group, count.get())});
          });
        });
  });
  definition.output(kept);
  definition.output(counts);
}

void define_listing(Definition& definition, const Expr& total) {
  const Buffer& counts = definition.input(1);
  const Buffer selected = definition.buffer("selected", DType::I64, {total, 3});
  definition.procedure("list", {}, [&](const Indices&) {
    return with_cell("row", 0, [&](const Cell& row) {
      return loops(counts->shape, [&](const Indices& group) {
        return loop("slot", counts(group), [&](const Expr& slot) {
          return sequence({store(selected, {row.get(), 0}, group[0]),
                           store(selected, {row.get(), 1}, group[1]),
                           store(selected, {row.get(), 2}, definition.input(0)(join({group, {slot}}))),
                           row.set(row.get() + 1)});
        });
      });
    });
  });
  definition.output(selected);
}

Results convert_non_max_suppression(const Call& call) {
  Builder& builder = call.builder;
  const Value& scores = call.input(1, 3, 3);
  const Expr& boxes = scores.shape()[2];
  require_shape(builder, call.input(0), {scores.shape()[0], boxes, 4}, "boxes");
  const Settings settings{
      .is_centred = call.flag("center_point_box"),
      .most_boxes = settle(builder, call.has_input(2) ? clamp(call.integer_input(2), 0, boxes) : 0),
      .overlap_threshold = call.has_input(3) ? number_of(builder, call.input(3)) : real(0.0),
      .score_threshold = call.has_input(4) ? number_of(builder, call.input(4)) : Expr()};
  const std::vector<Value> kept =
      builder.define("suppress", {call.input(0), comparable(scores)},
                     [=](Definition& definition) { define_suppression(definition, settings); });
  const Expr total = builder.elements(reduce(builder, kept[1], Reduce::Kind::Sum, {0, 1}, false), true)[0];
  return builder.define("selected", kept,
                        [=](Definition& definition) { define_listing(definition, total); })[0];
}

}  // namespace

OperatorTable suppression_operators() { return {{"NonMaxSuppression", convert_non_max_suppression}}; }

}  // namespace ingot::frontend
