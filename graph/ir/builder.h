#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/ir/operator.h"
#include "tir/arith/analyzer.h"

namespace ingot::graph {

/// Builds a function node by node. It infers every type, and evaluates on the spot whatever is small and
/// known: constants, and arithmetic on shapes. The functions in graph/ops add the operators.
class Builder {
 public:
  /// The builder of a branch's or a loop's body has an outer one, whose values it may use.
  explicit Builder(std::string name = "main", const Builder* outer = nullptr);
  const Builder* outer() const { return outer_; }

  /// The symbolic extent of this name, made on first use. A `typical` value guides the choice of algorithms.
  tir::Var size(const std::string& name, int64_t typical = 0);
  /// Adds an input. Each extent must be a constant or a size.
  Value parameter(std::string name, TensorType type);
  void result(std::string name, Value value);
  Function finish();

  /// Sets what the nodes added from now on came from.
  void set_origins(Origins origins) { origins_ = std::move(origins); }
  void add_origins(const Origins& more) { merge(origins_, more); }
  const Origins& origins() const { return origins_; }
  /// Notes that a value holds one of the model's tensors. Does nothing unless a node here gave the value.
  void track(const Value& value, OnnxTensor tensor);

  /// Adds a node and returns its outputs. Throws Error if the operator refuses the inputs.
  std::vector<Value> add(std::shared_ptr<const Operator> op, std::vector<Value> inputs);
  /// The same for an operator with one output.
  template <typename Kind>
  Value emit(Kind op, std::vector<Value> inputs) {
    return add(std::make_shared<const Kind>(std::move(op)), std::move(inputs)).at(0);
  }
  /// Adds an operator that no pass needs to recognise. The lambda is kept, so it must capture by value.
  std::vector<Value> define(std::string name, std::vector<Value> inputs,
                            std::function<void(Definition&)> body,
                            std::function<void(Definition&)> in_parallel = nullptr);
  /// Adds a node whose outputs exist already: an instruction, or a node kept from another function.
  void append(Node node);
  /// Appends the nodes of a builder whose outer one this is, and assumes what it did. That finishes it.
  void absorb(Builder& inner);

  /// A tensor whose elements are expressions of sizes, in row-major order: a shape, for example.
  /// It costs nothing unless a kernel reads it.
  Value from_elements(DType dtype, const std::vector<int64_t>& shape, std::vector<Expr> elements);
  /// The elements of an integer tensor of static shape, as i64 expressions. Where they are not known at
  /// compile time, they are new variables that the VM reads from the tensor; with `are_sizes` it also
  /// refuses negative ones. Sizes that went through 32 bits keep their formulas, and a run fails if one
  /// wraps.
  std::vector<Expr> elements(const Value& value, bool are_sizes = false);
  /// A size that stands for a formula, which must not be negative. The same formula gets the same size.
  Expr name_size(const Expr& formula);
  /// The value itself; or if an extent has a long formula, a view with a size in its place. Otherwise each
  /// node of a chain could add to the formula, and work with all of it.
  Value with_short_extents(const Value& value);
  /// The formula that a size stands for, or null.
  Expr formula_of(const Expr& size) const;
  /// Simplifies with the bounds that have been required so far, which hold for every node added from now on.
  Expr simplify(const Expr& expr) const { return facts_.simplify(expr); }
  /// Declares a condition that holds for every node added from now on, as a branch's does within it.
  void assume(const Expr& condition);
  /// Declares a variable that no node here binds, such as a loop's index within its body.
  void declare(const Expr& variable) { variables_.insert(variable); }
  /// Whether all of a formula's variables are bound by now, here or in an outer builder.
  bool can_use(const Expr& formula) const;
  /// Like `Definition::require`.
  void require(const Expr& condition, std::string message, std::vector<Expr> values = {});

  /// The node that gave `value`, or null for a parameter or constant. Valid until the next node is added.
  const Node* producer(const Value& value) const;

 private:
  const Builder* outer_;
  Function function_;
  Origins origins_;
  std::unordered_map<std::string, tir::Var> sizes_;
  std::unordered_set<std::string> parameter_names_;
  std::unordered_map<Value, size_t> producers_;
  std::unordered_set<Expr> required_;
  tir::Analyzer facts_;
  int fact_count_ = 0;
  std::vector<Expr> assumptions_;
  std::unordered_map<Expr, Expr> size_names_;
  std::unordered_map<Expr, Expr> formulas_;
  std::unordered_set<Expr> variables_;
  /// The variables that bool tensors have been read into. Two branches on one tensor then have one condition.
  std::unordered_map<Value, std::vector<Expr>> flags_;
};

}  // namespace ingot::graph
