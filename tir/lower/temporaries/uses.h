#pragma once

// What lowering finds out about a temporary, in a program with no blocks, before it moves and shrinks it.

#include "tir/arith/interval.h"
#include "tir/ir/traverse.h"

namespace ingot::tir::temporaries {

/// An access to a buffer, with the loops, lets and guards around it, outermost first.
struct Use {
  Access::Kind kind;
  std::vector<Expr> indices;
  std::vector<const For*> loops;
  std::vector<Var> lets;
  std::vector<Expr> guards;
};

/// Each buffer's uses, in program order. They point into `body`.
std::unordered_map<Buffer, std::vector<Use>> find_uses(const Stmt& body);

/// How many of the outermost loops two uses share.
size_t shared_depth(const Use& left, const Use& right);
/// Knows the outermost `depth` loops around a use.
Analyzer within_loops(const Use& use, size_t depth);
/// Knows all its loops, and its guards.
Analyzer around(const Use& use);

/// The indices along one dimension that an iteration of the loop at `depth` may touch.
std::optional<Interval> touched(const Buffer& buffer, const std::vector<Use>& uses, size_t dimension,
                                size_t depth, const Analyzer& outside);

// supply.cpp: whether a read takes only what the `earlier` uses write in the same iteration of the loop at
// `depth`.

/// Goes by the box around those writes, and so does not see holes in it.
bool is_within_box(const Buffer& buffer, const Use& read, std::span<const Use> earlier, size_t depth);
/// Finds the very store that writes the element, and so fails on indices that it cannot solve.
bool is_proven_supplied(const Buffer& buffer, const Use& read, std::span<const Use> earlier, size_t depth);

// lifetimes.cpp

/// How many loops the allocation can lie in: those that hold all uses, less the ones in which an iteration
/// may read what an earlier one wrote. Iterations that run at once never do.
size_t allocation_depth(const Buffer& buffer, const std::vector<Use>& uses, bool trusts_boxes);

}  // namespace ingot::tir::temporaries
