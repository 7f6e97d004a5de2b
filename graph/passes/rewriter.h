#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "graph/ir/builder.h"
#include "graph/ops/elementwise.h"

namespace ingot::graph {

/// Copies a function node by node, letting a rule replace nodes on the way. The rule sees each node with its
/// inputs already rewritten, and looks back from there for its pattern.
class Rewriter {
 public:
  /// Returns the value that takes the place of the node's one output, or null to keep the node.
  using Rule = std::function<Value(Rewriter&, const Node&)>;

  /// Also removes what the replacements left unused.
  static Function run(const Function& function, const Rule& rule);

  Builder builder;

  /// How many operands and results name the value. One that a rule has just made has none yet.
  int uses(const Value& value) const;

  /// The node that gave `value`, if its operator is of this class and the value has at most `most_uses`.
  template <typename Kind>
  std::optional<Node> match(const Value& value, int most_uses = 1) const {
    const Node* node = builder.producer(value);
    return node && node->as<Kind>() && uses(value) <= most_uses ? std::optional(*node) : std::nullopt;
  }
  /// The same for an Elementwise that is exactly `op`.
  std::optional<Node> match(tir::Op op, const Value& value, int most_uses = 1) const;

  /// Declares that what is built next also stands for this node.
  void absorb(const Node& node);

 private:
  explicit Rewriter(const Function& function) : builder(function.name) {}

  std::unordered_map<Value, int> uses_;
};

/// Whether the node is an Elementwise that is exactly `op`.
bool is(const Node& node, tir::Op op);

/// The operands of a node with two, if exactly one is constant.
struct WithConstant {
  Value variable;
  Value constant;
};
std::optional<WithConstant> split_constant(const Node& node);

/// The value of a constant with one element.
std::optional<double> scalar_value(const Value& value);

}  // namespace ingot::graph
