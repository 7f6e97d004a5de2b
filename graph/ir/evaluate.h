#pragma once

// Running a compute definition at compile time. There is no second library of operators: constants and
// shapes are computed by the definitions that kernels are made from.

#include <optional>

#include "graph/ir/operator.h"

namespace ingot::graph {

/// What it takes to run a program with no sizes.
struct Cost {
  /// Of its outputs and temporaries.
  double bytes = 0;
  /// How many statements it runs, at most.
  double steps = 0;
};
Cost cost_of(const tir::Function& program, size_t input_count);

/// Runs a program with no sizes in the interpreter. Gives nothing if that would be slow, or if it fails.
std::optional<std::vector<Tensor>> evaluate_constants(const tir::Function& program,
                                                      const std::vector<Value>& inputs);

/// Works out the elements of a small integer or bool output as expressions of sizes, where the inputs'
/// elements are known and the VM could compute the result.
std::optional<std::vector<SizeFormula>> evaluate_symbolically(const Definition& definition,
                                                              const std::vector<Value>& inputs);

}  // namespace ingot::graph
