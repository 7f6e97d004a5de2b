#pragma once

// Branches and loops. Their bodies are functions of their own, which passes treat like any other. A body's
// parameters are the node's inputs, by position, and it may use every size that is bound before the node.

#include "graph/ir/builder.h"
#include "graph/ir/instructions.h"

namespace ingot::graph {

class ControlFlow : public Instruction {
 public:
  virtual std::shared_ptr<ControlFlow> clone() const = 0;
  /// Later nodes may need the sizes that it binds, even if not its outputs.
  bool has_effect() const final { return true; }

  std::vector<Function> bodies;
  /// The extents of the outputs that only a run can tell. The node binds each to the extent that a body's
  /// result has in its place.
  std::vector<tir::Var> sizes;
};

/// Runs the first body if the condition holds, else the second. The outputs are that body's results.
struct Branch final : ControlFlow {
  std::string name() const override { return "if"; }
  std::string attributes() const override;
  std::shared_ptr<ControlFlow> clone() const override { return std::make_shared<Branch>(*this); }

  Expr condition;
};

/// Runs its body again and again. The first `carried` results take the place of as many parameters in the
/// next iteration, and are the outputs after the last. Each other result is stacked along a new first
/// dimension.
struct Loop final : ControlFlow {
  std::string name() const override { return "loop"; }
  std::string attributes() const override;
  std::shared_ptr<ControlFlow> clone() const override { return std::make_shared<Loop>(*this); }

  /// The number of iterations that have finished.
  tir::Var index;
  Expr limit;
  /// In terms of the sizes at the end of the body.
  Expr continues;
  size_t carried = 0;
};

/// Binds a variable to a number that differs each time it runs, from which kernels make random numbers.
struct Draw final : Instruction {
  /// A seeded draw gives the same numbers in every new machine, and an unseeded one never does.
  enum class Kind : uint8_t { Seeded, Unseeded };

  Draw(tir::Var variable, Kind kind) : variable(std::move(variable)), kind(kind) {}
  std::string name() const override { return "draw"; }
  std::string attributes() const override {
    return variable.name() + (kind == Kind::Seeded ? ", seeded" : "");
  }
  bool has_effect() const override { return true; }

  tir::Var variable;
  Kind kind;
};

/// The sizes and other variables that later nodes may use, once this one has run.
std::vector<tir::Var> variables_bound_by(const Node& node);

/// Adds the nodes of a body and returns its results. It may use any value of the builders around it.
using BranchBody = std::function<std::vector<Value>(Builder&)>;
std::vector<Value> branch(Builder& builder, const Expr& condition, const BranchBody& then,
                          const BranchBody& otherwise);
/// The same for bodies that have been built already, by builders whose outer one is `builder`.
std::vector<Value> branch(Builder& builder, const Expr& condition, Builder& then,
                          const std::vector<Value>& then_results, Builder& otherwise,
                          const std::vector<Value>& otherwise_results);

struct Iteration {
  std::vector<Value> carried;
  std::vector<Value> stacked;
  Expr continues = tir::boolean(true);
};
/// It is called again whenever it turns out to change an extent of a carried value.
using LoopBody = std::function<Iteration(Builder&, const Expr& index, const std::vector<Value>& carried)>;
/// Iterates at most `limit` times. Returns the carried values, then the stacked ones.
std::vector<Value> repeat(Builder& builder, const Expr& limit, const std::vector<Value>& initial,
                          const LoopBody& body);

/// Applies a pass to the bodies of the function's own nodes.
Function transform_bodies(Function function, const std::function<Function(const Function&)>& pass);

}  // namespace ingot::graph
