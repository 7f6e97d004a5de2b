#pragma once

#include <unordered_map>

#include "tir/arith/analyzer.h"
#include "tir/arith/counterexamples.h"

namespace ingot::tir {

struct Analyzer::Memo {
  std::unordered_map<Expr, Bounds> bounds;
  std::unordered_map<Expr, Polynomial> expansions;
  std::unordered_map<Expr, Expr> simplified;
  Counterexamples counterexamples;
};

}  // namespace ingot::tir
