#pragma once

#include "tir/arith/analyzer.h"
#include "tir/schedule/analysis/path.h"

namespace ingot::tir {

/// The loop, if it can be cut up or joined with another. Otherwise throws a Refusal.
const For& serial_loop(const Stmt& statement);
/// Refuses a loop whose extent is read from memory, which may change if it is read again.
void check_extent_is_known(const Stmt& statement);

/// Whether an expression is an i64 that uses nothing but the function's sizes.
bool is_formula_of_sizes(const Expr& expr, const Function& function);

/// Replaces loop variables, and tidies the bindings that use them.
Stmt rebind(const Stmt& statement, const Substitution& values, Analyzer& analyzer);

}  // namespace ingot::tir
