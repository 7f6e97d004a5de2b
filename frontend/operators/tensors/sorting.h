#pragma once

#include <functional>

#include "frontend/operators/common.h"
#include "frontend/operators/statements.h"

namespace ingot::frontend {

/// An integer that rises with the element. NaN is above every number, and the two zeros are equal.
Expr sort_key(const Expr& element);

/// Asks for the first of some items, in the order of their keys. Equal keys go by the items' numbers.
struct Ranking {
  /// The items are the numbers from 0 up to this.
  Expr count;
  Expr wanted;
  std::function<Expr(const Expr& item)> key;
  /// Whether to leave out the items whose key is the highest of its type.
  bool skips_highest = false;
};

/// Gets how many were found, and a function that gives the item of each rank.
using RankedBody = std::function<Stmt(const Expr& found, const std::function<Expr(const Expr&)>& item)>;

/// Takes time in proportion to count * log(wanted) at worst, and usually little more than it takes to read
/// the keys.
Stmt rank_first(const Ranking& ranking, const RankedBody& body);

}  // namespace ingot::frontend
