#pragma once

#include "graph/ir/operator.h"

namespace ingot::graph {

/// Puts the name of the node that it is about before a message.
std::string blame(const Origins& origins, const std::string& message);

/// An operator that the VM carries out itself.
class Instruction : public Operator {
 public:
  void define(Definition&) const final { INGOT_BUG("{} has no compute definition", name()); }
  bool is_instruction() const final { return true; }
};

/// Stops the run unless a condition on sizes holds.
struct Require final : Instruction {
  explicit Require(Requirement requirement) : requirement(std::move(requirement)) {}
  std::string name() const override { return "require"; }
  std::string attributes() const override;
  bool has_effect() const override { return true; }

  Requirement requirement;
};

/// Binds one variable to each element of an integer tensor. This is how extents come to depend on data.
struct BindSizes final : Instruction {
  explicit BindSizes(std::vector<tir::Var> variables) : variables(std::move(variables)) {}
  std::string name() const override { return "bind_sizes"; }
  std::string attributes() const override;
  bool has_effect() const override { return true; }

  std::vector<tir::Var> variables;
};

/// Binds a size to the value of a formula. Formulas that build on each other would otherwise grow without
/// bound.
struct NameSize final : Instruction {
  NameSize(tir::Var size, Expr formula) : size(std::move(size)), formula(std::move(formula)) {}
  std::string name() const override { return "name_size"; }
  std::string attributes() const override;
  bool has_effect() const override { return true; }

  tir::Var size;
  Expr formula;
};

/// The same memory under another shape. Legalization turns a Reshape that it did not fuse into this.
struct View final : Instruction {
  std::string name() const override { return "view"; }
};

/// The inputs and the output are one block of memory, of which each input's kernel fills a part.
struct Assemble final : Instruction {
  std::string name() const override { return "assemble"; }
};

/// The bytes of the first input and then of the second. If a loop carries the first on as the output, it
/// grows where it lies.
struct Append final : Instruction {
  std::string name() const override { return "append"; }
};

/// A call of a tensor program, whose parameters are the node's inputs and then its outputs.
struct CallKernel : Instruction {
  std::string name() const override { return "call"; }
  std::string attributes() const override;

  tir::Function kernel;
  /// The values of the kernel's sizes.
  std::vector<Expr> sizes;
  /// The message of the CheckedIndex with code n is at n - 1.
  std::vector<std::string> failures;
  /// Whether the kernel is to be lowered as it is, with no rule applied.
  bool is_scheduled = false;
  /// Inputs whose memory the first output may take over, if nothing reads them later: each of their
  /// elements is read only to compute the output's element at the same position.
  std::vector<size_t> reusable_inputs;
  /// Whether the first output must hold a copy of the first input beforehand.
  bool updates_input = false;
  /// If set, the call is made only where this holds of the sizes. Another call then writes the same memory.
  Expr condition;
  /// How many such calls there are, this one included.
  int versions = 1;
  /// What its products' operands are rounded to, if anything.
  std::string precision;
};

}  // namespace ingot::graph
