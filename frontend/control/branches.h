#pragma once

// Branches that give data of any kind and rank, and whose faults are raised only by a run that takes them.

#include <exception>
#include <functional>

#include "frontend/datum.h"

namespace ingot::frontend {

/// The most ways in which one node is converted, for the ranks and lengths that its operands may have.
inline constexpr size_t kMostVersions = 128;

/// Simplifies a condition, to a constant if it or its opposite is known to hold.
Expr decide(const Builder& builder, const Expr& condition);

/// Whether two tensors are known to hold the same few integers, as two shapes may be.
bool hold_same_sizes(const Value& one, const Value& other);

/// One side of a branch, while it is being built.
struct Side {
  /// It is taken where the condition holds.
  Side(const Builder& outer, std::string name, const Expr& condition);

  /// Does some of the work, unless there has been a fault. An Error other than a Refusal becomes the fault.
  void attempt(const std::function<void()>& work);

  Expr condition;
  Builder builder;
  std::vector<Datum> results;
  std::exception_ptr fault;
};

/// Adds the branch, and returns the results of the side that runs. If one side has a fault, there is no
/// branch, but a check that the other is taken. If both have, it throws the first.
std::vector<Datum> join(Builder& builder, Side& then, Side& otherwise);

/// Builds each alternative that may be taken, given its position. That is the first whose condition holds,
/// or else the last.
using Alternative = std::function<std::vector<Datum>(Builder&, size_t)>;
std::vector<Datum> choose(Builder& builder, const std::vector<Expr>& conditions, const Alternative& build);

/// Applies a function to a tensor, in a branch for each rank that it may have.
Datum for_each_rank(Builder& builder, const Datum& datum,
                    const std::function<Value(Builder&, const Value&)>& function);

}  // namespace ingot::frontend
