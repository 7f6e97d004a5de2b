#include "frontend/operators/tensors/in_parallel.h"

#include <array>

#include "tir/ir/update.h"

namespace ingot::frontend {
namespace {

/// How many values a point of each level of a scan combines, and how many runs each pass of a sort merges.
/// Few levels keep launches few where a size is symbolic. The later ones are wide, but have little to do.
/// Each list reaches further than any GPU's memory.
constexpr std::array<int64_t, 5> kFans{32, 128, 1024, 4096, 4096};
constexpr std::array<int64_t, 8> kWays{16, 16, 16, 16, 64, 64, 128, 128};

bool is_at_most(const Expr& extent, int64_t most) { return tir::Analyzer().can_prove(extent <= most); }

Stmt let_all(Values values, const std::function<Stmt(const Values&)>& body, size_t first = 0) {
  if (first == values.size()) return body(values);
  return let("value", values[first],
             [&](const Expr& named) { return let_all(replaced(values, first, named), body, first + 1); });
}

Values elements_of(const std::vector<Buffer>& buffers, const Indices& at) {
  Values values;
  for (const Buffer& buffer : buffers) values.push_back(buffer(at));
  return values;
}

Stmt store_all(const std::vector<Buffer>& buffers, const Indices& at, const Values& values) {
  std::vector<Stmt> stores;
  for (size_t i = 0; i < buffers.size(); ++i) stores.push_back(store(buffers[i], at, values[i]));
  return sequence(stores);
}

/// Takes one chunk's terms in order. `finish` gets the values at its end.
Stmt walk_chunk(const Scan& scan, int64_t fan, const Indices& chunk, const Values& start, const ScanUse& use,
                const std::function<Stmt(const Values&)>& finish) {
  std::vector<Buffer> cells;
  for (const Expr& value : start) cells.emplace_back("running", value.dtype(), Shape(), "local");
  const Values running = elements_of(cells, {});
  const Stmt steps = loop("step", minimum(scan.shape[1] - chunk[1] * fan, fan), [&](const Expr& step) {
    const Indices at = replaced(chunk, 1, chunk[1] * fan + step);
    return let_all(running, [&](const Values& before) {
      return let_all(scan.term(at), [&](const Values& term) {
        return sequence({store_all(cells, {}, scan.combiner.combine(before, term)),
                         use ? use(at, before, running) : Stmt()});
      });
    });
  });
  Stmt result = sequence({store_all(cells, {}, start), steps, finish ? finish(running) : Stmt()});
  for (const Buffer& cell : cells) result = tir::Allocate{cell, result};
  return result;
}

/// Adds up each chunk, scans those totals, and then walks each chunk again from its start.
void scan_from_level(Definition& definition, const Scan& scan, const ScanUse& use, size_t level) {
  const int64_t fan = kFans[level];
  const Values& identities = scan.combiner.identities;
  if (level + 1 == kFans.size() || is_at_most(scan.shape[1], fan)) {
    return definition.procedure("scan", replaced(scan.shape, 1, 1), [&](const Indices& chunk) {
      return walk_chunk(scan, fan, chunk, identities, use, nullptr);
    });
  }
  const Shape chunks = replaced(scan.shape, 1, definition.size(ceil_div(scan.shape[1], fan)));
  std::vector<Buffer> totals;
  std::vector<Buffer> starts;
  for (const Expr& identity : identities) {
    totals.push_back(definition.buffer("totals", identity.dtype(), chunks));
    starts.push_back(definition.buffer("starts", identity.dtype(), chunks));
  }
  definition.procedure("total", chunks, [&](const Indices& chunk) {
    return walk_chunk(scan, fan, chunk, identities, nullptr, std::bind_front(store_all, totals, chunk));
  });
  scan_from_level(
      definition, {chunks, scan.combiner, std::bind_front(elements_of, totals)},
      [&](const Indices& chunk, const Values& before, const Values&) {
        return store_all(starts, chunk, before);
      },
      level + 1);
  definition.procedure("scan", chunks, [&](const Indices& chunk) {
    return walk_chunk(scan, fan, chunk, elements_of(starts, chunk), use, nullptr);
  });
}

/// The items in runs of `span`, each in order. Only the first `held` of a run can be among those wanted.
struct Runs {
  Expr length(const Expr& run) const { return minimum(minimum(items - run * span, held), span); }
  Expr item(const Indices& row, const Expr& run, const Expr& slot) const {
    return sorted ? sorted(join({row, {run, slot}})) : run;
  }

  Expr items;
  int64_t span;
  Expr count;
  Expr held;
  /// Null while each item is a run.
  Buffer sorted;
};

/// An item's place among `ways` runs is the number of those that come before it in each.
Stmt merge(const Runs& runs, int64_t ways, const Order& order, const Indices& row, const Expr& run,
           const Expr& slot, const std::function<Stmt(const Expr& place, const Expr& item)>& put) {
  const Expr first = floor_div(run, ways) * ways;
  return let("item", runs.item(row, run, slot), [&](const Expr& item) {
    return with_cell("place", slot, [&](const Cell& place) {
      const Stmt search = loop("way", minimum(runs.count - first, ways), [&](const Expr& way) {
        const auto precedes = [&](const Expr& position, const Verdict& then) {
          return let("other", runs.item(row, first + way, position),
                     [&](const Expr& other) { return order(row, other, item, then); });
        };
        return when(not_equal(first + way, run),
                    count_leading(runs.length(first + way), precedes,
                                  [&](const Expr& earlier) { return place.set(place.get() + earlier); }));
      });
      return sequence({search, put(place.get(), item)});
    });
  });
}

}  // namespace

graph::Combiner combining_by(Op op, DType dtype) {
  return {{tir::identity_of(op, dtype)},
          [op](const Values& a, const Values& b) { return Values{tir::apply(op, {a[0], b[0]})}; }};
}

void scan_in_parallel(Definition& definition, const Scan& scan, const ScanUse& use) {
  scan_from_level(definition, scan, use, 0);
}

void sum_in_parallel(Definition& definition, const Expr& length, const std::function<Expr(const Expr&)>& term,
                     const std::function<Stmt(const Expr&, const Expr&, const Expr&)>& use) {
  scan_in_parallel(definition,
                   {{1, length, 1},
                    combining_by(Op::Add, DType::I64),
                    [&](const Indices& at) { return Values{term(at[1])}; }},
                   [&](const Indices& at, const Values& before, const Values& after) {
                     return use(at[1], before[0], after[0]);
                   });
}

Stmt count_leading(const Expr& extent, const std::function<Stmt(const Expr&, const Verdict&)>& test,
                   const std::function<Stmt(const Expr&)>& then) {
  const int64_t most = std::clamp<int64_t>(tir::Analyzer().bounds(extent).max, 0, tir::kLargestSize);
  const auto bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(most)));
  return with_cell("passed", 0, [&](const Cell& passed) {
    const Stmt halve = loop("bit", bits, [&](const Expr& bit) {
      return let(
          "probe", passed.get() + tir::apply(Op::ShiftLeft, {1, bits - 1 - bit}), [&](const Expr& probe) {
            return when(probe <= extent,
                        test(probe - 1, [&](const Expr& passes) { return when(passes, passed.set(probe)); }));
          });
    });
    return sequence({halve, let("count", passed.get(), then)});
  });
}

Order order_by(std::function<Expr(const Indices&, const Expr&)> key) {
  return [key = std::move(key)](const Indices& row, const Expr& a, const Expr& b, const Verdict& then) {
    return let_all({key(row, a), key(row, b)}, [&](const Values& keys) {
      return then((keys[0] < keys[1]) | (equal(keys[0], keys[1]) & (a < b)));
    });
  };
}

Buffer sort_in_parallel(Definition& definition, const Shape& rows, const Expr& count, const Expr& wanted,
                        const Order& order) {
  Runs runs{count, 1, count, 1};
  for (size_t pass = 0;; ++pass) {
    const int64_t ways = kWays[pass];
    const int64_t span = runs.span * ways;
    const bool is_last = pass + 1 == kWays.size() || is_at_most(count, span);
    Runs merged{count, span, definition.size(ceil_div(count, span)),
                is_last ? wanted : definition.size(minimum(wanted, span))};
    merged.sorted = definition.buffer("sorted", DType::I64,
                                      join({rows, is_last ? Shape() : Shape{merged.count}, {merged.held}}));
    definition.procedure("merge", join({rows, {runs.count, runs.held}}), [&](const Indices& at) {
      const Indices row = part(at, 0, rows.size());
      const Expr& run = at[rows.size()];
      const auto put = [&](const Expr& place, const Expr& item) {
        const Indices own = is_last ? Indices{place} : Indices{floor_div(run, ways), place};
        return when(place < merged.held, store(merged.sorted, join({row, own}), item));
      };
      return when(at.back() < runs.length(run), merge(runs, ways, order, row, run, at.back(), put));
    });
    if (is_last) return merged.sorted;
    runs = merged;
  }
}

void scatter_in_parallel(Definition& definition, const Updates& updates,
                         const std::function<Stmt(const Expr&, const Expr&, const Expr&)>& apply) {
  const Buffer places = definition.buffer("places", DType::I64, {updates.count});
  definition.procedure("locate", places->shape, [&](const Indices& i) {
    return store(places, i, if_else(updates.width > 0, updates.place(i[0]), 0));
  });
  const Buffer order =
      sort_in_parallel(definition, {}, updates.count, updates.count,
                       order_by([&](const Indices&, const Expr& update) { return places({update}); }));
  // Whether the update of this rank is the last or the first to its place.
  const auto ends = [&](const Expr& rank, int64_t direction) {
    return if_else(within(rank + direction, updates.count),
                   not_equal(places({order({rank})}), places({order({rank + direction})})),
                   tir::boolean(true));
  };
  const auto finish = [&](const Expr& rank, const Expr& element,
                          const std::function<Expr(const Expr&)>& value) {
    return when(ends(rank, 1), let("update", order({rank}), [&](const Expr& update) {
                  return apply(update, element, value(update));
                }));
  };
  if (!updates.reduction) {
    return definition.procedure("scatter", {updates.count, updates.width}, [&](const Indices& at) {
      return finish(at[0], at[1], [&](const Expr& update) { return updates.value(update, at[1]); });
    });
  }
  if (updates.reduction == Op::Mul && is_float(updates.value(0, 0).dtype())) {
    return definition.procedure("scatter", {updates.count, updates.width}, [&](const Indices& at) {
      const auto is_same_place = [&](const Expr& step, const Verdict& then) {
        return then(equal(places({order({at[0] + step})}), places({order({at[0]})})));
      };
      return when(ends(at[0], -1),
                  count_leading(updates.count - at[0], is_same_place, [&](const Expr& length) {
                    return loop("step", length, [&](const Expr& step) {
                      return let("update", order({at[0] + step}), [&](const Expr& update) {
                        return apply(update, at[1], updates.value(update, at[1]));
                      });
                    });
                  }));
    });
  }
  // The scan starts anew at each place. The second value says whether a stretch has such a start in it.
  const Op op = *updates.reduction;
  const graph::Combiner by_place{{tir::identity_of(op, updates.value(0, 0).dtype()), tir::boolean(false)},
                                 [op](const Values& a, const Values& b) {
                                   return Values{select(b[1], b[0], tir::apply(op, {a[0], b[0]})),
                                                 a[1] | b[1]};
                                 }};
  const auto term = [&](const Indices& at) {
    return Values{updates.value(order({at[1]}), at[2]), ends(at[1], -1)};
  };
  scan_in_parallel(definition, {{1, updates.count, updates.width}, by_place, term},
                   [&](const Indices& at, const Values&, const Values& after) {
                     return finish(at[1], at[2], [&](const Expr&) { return after[0]; });
                   });
}

Stmt team_loops(int64_t members, const Shape& shape, const std::function<Stmt(const Indices&)>& body) {
  const Expr points = volume(shape);
  return team(members, [&](const Expr& member) {
    return loop("round", ceil_div(points, members), [&](const Expr& round) {
      const Expr point = round * members + member;
      return when(point < points, body(tir::unflatten_index(point, shape)));
    });
  });
}

}  // namespace ingot::frontend
