#include "frontend/operators/tensors/in_parallel.h"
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

/// The boxes of one class of one image.
struct Boxes {
  Indices at(const Expr& index) const { return join({group, {index}}); }

  Expr corner(const Expr& box, int64_t which) const {
    const Expr first = widen(boxes({group[0], box, which % 2}));
    const Expr second = widen(boxes({group[0], box, which % 2 + 2}));
    if (settings.is_centred) return which < 2 ? first - second / 2 : first + second / 2;
    return which < 2 ? minimum(first, second) : maximum(first, second);
  }

  Box box_of(const Expr& box) const {
    return {corner(box, 0), corner(box, 1), corner(box, 2), corner(box, 3)};
  }

  Expr key(const Expr& box) const {
    const Expr score = widen(scores(at(box)));
    const Expr falling = ~sort_key(score);
    if (!settings.score_threshold) return falling;
    return select(cast(score.dtype(), settings.score_threshold) < score, falling,
                  tir::highest(falling.dtype()));
  }

  Expr hides(const Box& a, const Box& b) const {
    return cast(a[0].dtype(), settings.overlap_threshold) < overlap(a, b);
  }

  const Settings& settings;
  Buffer boxes;
  Buffer scores;
  Indices group;
};

/// Takes them one by one.
struct Suppressor : Boxes {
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
          return when(slot < next, is_hidden.set(maximum(is_hidden.get(), hides(held(next), held(slot)))));
        }));
      });
      return sequence({compare, count.set(next + cast(DType::I64, ~is_hidden.get()))});
    }));
    return sequence(steps);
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

  Buffer kept;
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
            const Suppressor suppressor{{settings, boxes, definition.input(1), group}, kept, corners, count};
            return sequence({suppressor.run(), store(counts, group, count.get())});
          });
        });
  });
  definition.output(kept);
  definition.output(counts);
}

/// Takes them in batches, with a box for each member of a team. All members compare theirs with those that
/// have been kept. Then each survivor in turn is kept, and all compare with that.
struct TeamSuppressor : Boxes {
  static constexpr int64_t kMembers = 256;

  Expr is_candidate(const Expr& rank) const {
    const Expr own = key(order(at(rank)));
    return if_else(rank < order->shape.back(),
                   settings.score_threshold ? own < tir::highest(own.dtype()) : tir::boolean(true),
                   tir::boolean(false));
  }
  Expr has_room() const { return count.get() < settings.most_boxes; }

  Stmt if_hidden(const Expr& rank, const Expr& other, const Stmt& then) const {
    return let("own", order(at(rank)),
               [&](const Expr& own) { return when(hides(box_of(own), box_of(other)), then); });
  }

  Stmt screen(const Expr& rank, const Expr& member) const {
    return with_cell("stays", is_candidate(rank), [&](const Cell& stays) {
      const Stmt compare = loop("slot", count.get(), [&](const Expr& slot) {
        return when(stays.get(), if_hidden(rank, kept(at(slot)), stays.set(tir::boolean(false))));
      });
      return sequence({compare, store(is_alive, {member}, stays.get())});
    });
  }

  Stmt take_batch(const Expr& first) const {
    const Stmt settle = loop("turn", kMembers, [&](const Expr& turn) {
      const Expr box = order(at(first + turn));
      const Stmt compare = team(kMembers, [&](const Expr& member) {
        return when((turn < member) & (first + member < order->shape.back()),
                    if_hidden(first + member, box, store(is_alive, {member}, tir::boolean(false))));
      });
      return when(is_alive({turn}) & has_room(),
                  sequence({compare, store(kept, at(count.get()), box), count.set(count.get() + 1)}));
    });
    return when(has_room() & is_candidate(first),
                sequence({team(kMembers, [&](const Expr& member) { return screen(first + member, member); }),
                          settle}));
  }

  Stmt run() const {
    return sequence({count.set(0), loop("batch", ceil_div(order->shape.back(), kMembers),
                                        [&](const Expr& batch) { return take_batch(batch * kMembers); })});
  }

  Buffer order;
  Buffer kept;
  Buffer is_alive{"is_alive", DType::Bool, {kMembers}, "shared"};
  Cell count{Buffer("count", DType::I64, {}, "shared")};
};

void define_suppression_in_parallel(Definition& definition, const Settings& settings) {
  const Buffer& scores = definition.input(1);
  const Shape groups = part(scores->shape, 0, 2);
  const auto boxes_of = [&](const Indices& group) {
    return Boxes{settings, definition.input(0), scores, group};
  };
  const Buffer order = sort_in_parallel(
      definition, groups, scores->shape[2], scores->shape[2],
      order_by([&](const Indices& group, const Expr& box) { return boxes_of(group).key(box); }));
  const Buffer kept = definition.buffer("kept", DType::I64, join({groups, {settings.most_boxes}}));
  const Buffer counts = definition.buffer("counts", DType::I64, groups);
  definition.procedure("suppress", groups, [&](const Indices& group) -> Stmt {
    const TeamSuppressor suppressor{boxes_of(group), order, kept};
    return tir::Allocate{
        suppressor.is_alive,
        tir::Allocate{suppressor.count.buffer,
                      sequence({suppressor.run(), store(counts, group, suppressor.count.get())})}};
  });
  definition.output(kept);
  definition.output(counts);
}

Stmt list_box(const Buffer& selected, const Expr& row, const Buffer& kept, const Indices& place) {
  return sequence({store(selected, {row, 0}, place[0]), store(selected, {row, 1}, place[1]),
                   store(selected, {row, 2}, kept(place))});
}

void define_listing_in_parallel(Definition& definition, const Expr& total) {
  const Buffer& kept = definition.input(0);
  const Buffer& counts = definition.input(1);
  const Buffer starts = definition.buffer("starts", DType::I64, counts->shape);
  const auto group_at = [&](const Expr& position) { return tir::unflatten_index(position, counts->shape); };
  sum_in_parallel(
      definition, definition.size(volume(counts->shape)), [&](const Expr& i) { return counts(group_at(i)); },
      [&](const Expr& i, const Expr& before, const Expr&) { return store(starts, group_at(i), before); });
  const Buffer selected = definition.buffer("selected", DType::I64, {total, 3});
  definition.procedure("list", kept->shape, [&](const Indices& place) {
    const Indices group = part(place, 0, 2);
    return when(place[2] < counts(group), list_box(selected, starts(group) + place[2], kept, place));
  });
  definition.output(selected);
}

void define_listing(Definition& definition, const Expr& total) {
  const Buffer& counts = definition.input(1);
  const Buffer selected = definition.buffer("selected", DType::I64, {total, 3});
  definition.procedure("list", {}, [&](const Indices&) {
    return with_cell("row", 0, [&](const Cell& row) {
      return loops(counts->shape, [&](const Indices& group) {
        return loop("slot", counts(group), [&](const Expr& slot) {
          return sequence({list_box(selected, row.get(), definition.input(0), join({group, {slot}})),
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
  const std::vector<Value> kept = builder.define(
      "suppress", {call.input(0), comparable(scores)},
      [=](Definition& definition) { define_suppression(definition, settings); },
      [=](Definition& definition) { define_suppression_in_parallel(definition, settings); });
  const Expr total = builder.elements(reduce(builder, kept[1], Reduce::Kind::Sum, {0, 1}, false), true)[0];
  return builder.define(
      "selected", kept, [=](Definition& definition) { define_listing(definition, total); },
      [=](Definition& definition) { define_listing_in_parallel(definition, total); })[0];
}

}  // namespace

OperatorTable suppression_operators() { return {{"NonMaxSuppression", convert_non_max_suppression}}; }

}  // namespace ingot::frontend
