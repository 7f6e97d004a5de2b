#pragma once

// What a kernel computes and touches, as formulas of sizes that only a run can tell. Profiles work them out
// afterwards, so they cost a run nothing.

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "vm/bytecode/bytecode.h"

namespace ingot::vm {

/// The scalar at this position in a launch.
struct KernelSize {
  uint32_t index = 0;
};

/// In postfix order: an operation, from Add to Max, takes the two values before it.
using Term = std::variant<double, KernelSize, IntegerOp>;
using Formula = std::vector<Term>;

/// An empty formula is zero. Throws an Error if the formula is malformed.
double evaluate(const Formula& formula, std::span<const int64_t> sizes);

struct Operand {
  enum class Role : uint8_t { Input, Weight, Output };

  Role role = Role::Input;
  DType dtype = DType::F32;
  std::vector<Formula> shape;
  /// How many loads and stores it gets. A lookup in a table has far fewer than the table has elements.
  Formula accesses;
};

/// One call of a kernel, however many launches that takes.
struct Work {
  /// How many of a launch's scalars are the kernel's sizes. The others count the loops around the launch.
  uint32_t sizes = 0;
  /// The first buffers of a launch.
  std::vector<Operand> operands;
  /// Arithmetic on elements. A multiply-add counts as two.
  Formula operations;
};

}  // namespace ingot::vm
