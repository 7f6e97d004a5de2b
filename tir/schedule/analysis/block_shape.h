#pragma once

#include <optional>
#include <vector>

#include "tir/ir/update.h"
#include "tir/schedule/analysis/space.h"

namespace ingot::tir {

/// A statement that is one store of one element, with no mask, perhaps under a condition.
struct Assignment {
  /// Null if there is none.
  Expr condition;
  Store store;

  Stmt to_statement() const;
};
std::optional<Assignment> as_assignment(const Stmt& statement);

/// The same, if the store is an update and the condition does not look at the running value.
std::optional<Update> as_guarded_update(const Stmt& statement);

std::vector<Axis> axes_of(const Block& block, AxisKind kind);
std::vector<Expr> bindings_of(const Block& block, AxisKind kind);
std::vector<Expr> variables_of(const std::vector<Axis>& axes);
bool is_reduction(const Block& block);
/// The loops on the way to a block that walk its reduce axes.
std::vector<Sweep> reduce_loops(const Path& path);

/// The dimension that every store of a block indexes with just this axis.
std::optional<size_t> dimension_of(const Block& block, const Axis& axis);
/// Whether a read is of the very element that its statement stores to, or of another of the values that are
/// reduced together with that: one that a store beside it writes, at indices that differ only in constants.
bool is_read_in_place(const Use& use);

/// Whether the loops on the way to a block are known to run every point of its axes.
bool runs_whole_domain(const Path& path);

/// A block with new variables for its axes.
Block with_fresh_axes(Block block);

}  // namespace ingot::tir
