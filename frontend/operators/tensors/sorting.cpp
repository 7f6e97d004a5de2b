#include "frontend/operators/tensors/sorting.h"

// The items go by in runs of a vector's length. A run is passed over if none of its keys can beat those that
// are held. The others join the candidates, which are sorted and cut back whenever there are twice as many as
// wanted.

namespace ingot::frontend {

namespace {

/// Up to this many are kept in order all along.
constexpr int64_t kFewWanted = 8;

/// Each buffer has two sides, between which a merge sort goes to and fro.
struct Candidates {
  Expr key(const Expr& slot) const { return keys({side.get(), slot}); }
  Expr item(const Expr& slot) const { return items({side.get(), slot}); }
  Stmt put(const Expr& slot, const Expr& key, const Expr& item) const {
    return sequence({store(keys, {side.get(), slot}, key), store(items, {side.get(), slot}, item)});
  }

  /// Has no branch that depends on a key, since half of those would be foreseen wrongly.
  Stmt merge(const Expr& from, const Expr& begin, const Expr& middle, const Expr& end) const {
    return with_cell("left", begin, [&](const Cell& left) {
      return loop("step", end - begin, [&](const Expr& step) {
        const Expr right = middle + step + begin - left.get();
        const Expr is_less =
            keys({from, minimum(right, end - 1)}) < keys({from, minimum(left.get(), end - 1)});
        const Expr takes_right = (left.get() >= middle) | ((right < end) & is_less);
        return let("takes_right", cast(DType::I64, takes_right), [&](const Expr& one_or_zero) {
          return let("source", left.get() + ((right - left.get()) & -one_or_zero), [&](const Expr& source) {
            return sequence({store(keys, {1 - from, begin + step}, keys({from, source})),
                             store(items, {1 - from, begin + step}, items({from, source})),
                             left.set(left.get() + 1 - one_or_zero)});
          });
        });
      });
    });
  }

  Stmt sort(const Expr& count) const {
    return for_each_doubling(count, [&](const Expr& width) {
      return let("from", side.get(), [&](const Expr& from) {
        const Stmt merges = loop("pair", ceil_div(count, width * 2), [&](const Expr& pair) {
          const Expr begin = pair * width * 2;
          return merge(from, begin, minimum(begin + width, count), minimum(begin + width * 2, count));
        });
        return sequence({merges, side.set(1 - from)});
      });
    });
  }

  /// Moves an item up to its place among the first `count`, which are in order, and drops the last.
  Stmt insert(int64_t count, const Expr& new_key, const Expr& new_item) const {
    const auto precedes = [&](int64_t slot) { return (held.get() <= slot) | (new_key < key(slot)); };
    std::vector<Stmt> steps;
    for (int64_t slot = count; slot-- > 0;) {
      const auto next = [&](const Buffer& buffer, const Expr& arriving) {
        const Expr own = select(precedes(slot), arriving, buffer({side.get(), slot}));
        return store(buffer, {side.get(), slot},
                     slot == 0 ? own : select(precedes(slot - 1), buffer({side.get(), slot - 1}), own));
      };
      steps.insert(steps.end(), {next(items, new_item), next(keys, new_key)});
    }
    steps.push_back(held.set(minimum(held.get() + 1, count)));
    return sequence(steps);
  }

  Buffer keys;
  Buffer items;
  Cell side;
  Cell held;
  /// The highest key that could still be among those wanted.
  Cell limit;
};

class Ranker {
 public:
  Ranker(const Ranking& ranking, Candidates candidates)
      : ranking_(ranking),
        candidates_(std::move(candidates)),
        is_few_(ranking.wanted.is_integer() && ranking.wanted.integer() <= kFewWanted) {}

  Stmt run() const {
    const Expr runs = ceil_div(ranking_.count, kLanes);
    const Stmt clear = loop("slot", is_few_ ? ranking_.wanted : 0,
                            [&](const Expr& slot) { return candidates_.put(slot, 0, 0); });
    return when(
        ranking_.wanted > 0,
        sequence({clear, loop("run", runs, [&](const Expr& run) {
                    const Expr is_due =
                        (candidates_.held.get() >= ranking_.wanted * 2) | equal(run, runs - 1);
                    return sequence({screen(run * kLanes), is_few_ ? Stmt() : when(is_due, cut_back())});
                  })}));
  }

 private:
  Stmt screen(const Expr& first) const {
    const Expr is_whole = first + kLanes <= ranking_.count;
    return with_cell("may_hold_one", ~is_whole, [&](const Cell& may_hold_one) {
      const Stmt look = lanes([&](const Expr& lane) {
        return may_hold_one.set(
            maximum(may_hold_one.get(), ranking_.key(first + lane) <= candidates_.limit.get()));
      });
      const Stmt take = loop("offset", minimum(ranking_.count - first, kLanes), [&](const Expr& offset) {
        return let("key", ranking_.key(first + offset),
                   [&](const Expr& key) { return admit(key, first + offset); });
      });
      return sequence({when(is_whole, look), when(may_hold_one.get(), take)});
    });
  }

  Stmt admit(const Expr& key, const Expr& item) const {
    const Cell& held = candidates_.held;
    const Expr is_good = key <= candidates_.limit.get();
    if (is_few_)
      return when(is_good, sequence({candidates_.insert(ranking_.wanted.integer(), key, item), tighten()}));
    return sequence(
        {candidates_.put(held.get(), key, item), held.set(held.get() + cast(DType::I64, is_good))});
  }

  Stmt cut_back() const {
    return let("count", candidates_.held.get(), [&](const Expr& count) {
      return sequence(
          {candidates_.sort(count), candidates_.held.set(minimum(count, ranking_.wanted)), tighten()});
    });
  }

  /// A later item must be strictly better than the last one that is held.
  Stmt tighten() const {
    const Expr last = candidates_.key(maximum(ranking_.wanted - 1, 0));
    return when(equal(candidates_.held.get(), ranking_.wanted),
                candidates_.limit.set(maximum(last, tir::lowest(last.dtype()) + 1) - 1));
  }

  const Ranking& ranking_;
  Candidates candidates_;
  bool is_few_;
};

}  // namespace

Expr sort_key(const Expr& element) {
  const DType key = size_of(element.dtype()) == 8 ? DType::I64 : DType::I32;
  if (element.dtype() == DType::U32 || element.dtype() == DType::U64)
    return tir::apply(Op::Xor, {reinterpret(key, element), tir::lowest(key)});
  if (!is_float(element.dtype())) return cast(key, element);
  const Expr magnitude = reinterpret(key, abs(widen(element)));
  return select(is_nan(element), tir::highest(key), select(element < 0, -magnitude, magnitude));
}

Stmt rank_first(const Ranking& ranking, const RankedBody& body) {
  const Expr highest = tir::highest(ranking.key(0).dtype());
  const Shape room{
      2, (ranking.wanted.is_integer() ? minimum(ranking.count, ranking.wanted * 2 + kLanes) : ranking.count) +
             kFewWanted};
  const auto with_cells = [&](const Buffer& keys, const Buffer& items) {
    return with_cell("side", 0, [&](const Cell& side) {
      return with_cell("held", 0, [&](const Cell& held) {
        return with_cell("limit", highest - (ranking.skips_highest ? 1 : 0), [&](const Cell& limit) {
          const Candidates candidates{keys, items, side, held, limit};
          const auto finish = [&](const Expr& found) {
            return body(found, std::bind_front(&Candidates::item, candidates));
          };
          return sequence({Ranker(ranking, candidates).run(), let("found", held.get(), finish)});
        });
      });
    });
  };
  return with_buffer("keys", highest.dtype(), room, [&](const Buffer& keys) {
    return with_buffer("items", DType::I64, room,
                       [&](const Buffer& items) { return with_cells(keys, items); });
  });
}

}  // namespace ingot::frontend
