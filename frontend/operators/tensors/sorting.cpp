#include "frontend/operators/tensors/sorting.h"

namespace ingot::frontend {
namespace {

/// A binary heap in a row of a buffer, whose root is the item that comes last.
struct Heap {
  Expr at(const Expr& slot) const { return order(join({row, {slot}})); }
  Stmt put(const Expr& slot, const Expr& item) const { return store(order, join({row, {slot}}), item); }

  /// Puts `item` into the subtree at `root`, whose own slot is free, within the first `size` slots.
  Stmt sink(const Expr& item, const Expr& root, const Expr& size) const {
    return with_cell("hole", root, [&](const Cell& hole) {
      // The IR has no loop that ends early, so once the hole has settled the remaining levels do nothing.
      const Stmt step = let("left", hole.get() * 2 + 1, [&](const Expr& left) {
        const Expr right = minimum(left + 1, size - 1);
        return when(left < size, let(
                                     "child", select(precedes(at(left), at(right)), right, left),
                                     [&](const Expr& child) {
                                       return let("later", at(child), [&](const Expr& later) {
                                         return when(precedes(item, later),
                                                     sequence({put(hole.get(), later), hole.set(child)}));
                                       });
                                     }));
      });
      return sequence({loop("level", levels, [&](const Expr&) { return step; }), put(hole.get(), item)});
    });
  }

  Buffer order;
  Indices row;
  Precedes precedes;
  Expr levels;
};

}  // namespace

Stmt sort_first(const Buffer& order, const Indices& row, const Expr& count, const Precedes& precedes) {
  const Expr& length = order->shape.back();
  const Expr depth = cast(DType::I64, log(real(length) + real(0.5)) / log(real(2.0)));
  return when(length > 0, let("levels", depth, [&](const Expr& levels) {
                const Heap heap{order, row, precedes, levels};
                const Stmt build = loop("item", length, [&](const Expr& i) {
                  return heap.sink(length - 1 - i, length - 1 - i, length);
                });
                const Stmt admit = loop("item", count - length, [&](const Expr& i) {
                  return let("is_earlier", precedes(length + i, heap.at(0)), [&](const Expr& is_earlier) {
                    return when(is_earlier, heap.sink(length + i, 0, length));
                  });
                });
                const Stmt drain = loop("item", length - 1, [&](const Expr& i) {
                  const Expr last = length - 1 - i;
                  return let("moved", heap.at(last), [&](const Expr& moved) {
                    return sequence({heap.put(last, heap.at(0)), heap.sink(moved, 0, last)});
                  });
                });
                return sequence({build, admit, drain});
              }));
}

Expr is_before(const Expr& left, const Expr& right, const Expr& tie) {
  const auto is_less = [](const Expr& a, const Expr& b) {
    return is_float(a.dtype()) ? (a < b) | (is_nan(b) & ~is_nan(a)) : a < b;
  };
  return is_less(left, right) | (~is_less(right, left) & tie);
}

}  // namespace ingot::frontend
