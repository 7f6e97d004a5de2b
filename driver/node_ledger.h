#pragma once

#include <map>

#include "frontend/import.h"
#include "vm/bytecode/program.h"

namespace ingot::driver {

/// Follows the nodes of an ONNX model through the compiler, to say why those that are in no kernel are not.
/// It takes nothing on trust: a node whose arithmetic vanishes in a pass, with no heir, counts as lost.
class NodeLedger {
 public:
  void imported(const graph::Origin& node, frontend::NodeOutcome outcome);
  /// Notes what is left of each node as a function, or a body, goes into a pass.
  void before_pass(const graph::Function& function, std::string_view pass);
  /// Notes what the VM does itself.
  void legalized(const graph::Function& function);

  /// The nodes that are in none of the call sites, in the model's order.
  std::vector<vm::AbsentNode> absent_from(const std::vector<vm::CallSite>& sites) const;

 private:
  vm::AbsentNode* find(const graph::Origin& node);

  /// For each node, what would have become of it if it were never seen again.
  std::vector<vm::AbsentNode> nodes_;
  /// By name and operator type.
  std::map<std::pair<std::string, std::string>, size_t> positions_;
};

}  // namespace ingot::driver
