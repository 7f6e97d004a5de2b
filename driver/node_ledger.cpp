#include "driver/node_ledger.h"

#include <algorithm>

#include "graph/ir/control_flow.h"
#include "graph/ops/movement.h"

namespace ingot::driver {
namespace {

using frontend::NodeOutcome;
using vm::Fate;

/// What a graph node does, from the least to the most.
enum class Effort : uint8_t { Constant, Sizes, Movement, Arithmetic };

Effort effort_of(const graph::Node& node) {
  if (node.outputs[0]->is_constant) return Effort::Constant;
  if (node.outputs[0]->elements || node.outputs[0]->unwrapped_elements) return Effort::Sizes;
  return node.as<graph::Reshape>() || node.as<graph::Transpose>() ? Effort::Movement : Effort::Arithmetic;
}

void set(vm::AbsentNode& entry, Fate fate, std::string reason) {
  entry.fate = fate;
  entry.reason = std::move(reason);
}

void vanish(vm::AbsentNode& entry, Effort effort, std::string_view pass) {
  if (effort == Effort::Constant) return set(entry, Fate::Folded, "constant");
  if (effort == Effort::Sizes) return set(entry, Fate::Folded, "arithmetic on shapes");
  if (pass == "eliminate_dead_code") return set(entry, Fate::Removed, "no output needs its elements");
  if (effort == Effort::Movement) return set(entry, Fate::Removed, "merged with other changes of layout");
  set(entry, Fate::Lost, fmt::format("last seen before {}", pass));
}

}  // namespace

vm::AbsentNode* NodeLedger::find(const graph::Origin& node) {
  const auto found = positions_.find({node.name, node.op_type});
  return found == positions_.end() ? nullptr : &nodes_[found->second];
}

void NodeLedger::imported(const graph::Origin& node, NodeOutcome outcome) {
  const auto [position, is_new] = positions_.try_emplace({node.name, node.op_type}, nodes_.size());
  if (is_new) nodes_.push_back({{node.name, node.op_type}});
  vm::AbsentNode& entry = nodes_[position->second];
  switch (outcome) {
    case NodeOutcome::Unreached:
      if (is_new) set(entry, Fate::Removed, "in a body that never runs");
      break;
    case NodeOutcome::Inlined: set(entry, Fate::Removed, "replaced by its body"); break;
    case NodeOutcome::Constant: set(entry, Fate::Folded, "constant"); break;
    case NodeOutcome::Converted: set(entry, Fate::Removed, "passes its input on"); break;
  }
}

void NodeLedger::before_pass(const graph::Function& function, std::string_view pass) {
  std::vector<std::pair<vm::AbsentNode*, Effort>> efforts;
  for (const graph::Node& node : function.nodes) {
    if (node.outputs.empty()) continue;
    for (const graph::Origin& origin : node.origins) {
      if (vm::AbsentNode* entry = find(origin)) efforts.emplace_back(entry, effort_of(node));
    }
  }
  std::ranges::sort(efforts);  // Each node's greatest effort comes last, and stays.
  for (const auto& [entry, effort] : efforts) vanish(*entry, effort, pass);
}

void NodeLedger::legalized(const graph::Function& function) {
  for (const graph::Node& node : function.nodes) {
    const auto* flow = node.as<graph::ControlFlow>();
    for (size_t i = 0; flow && i < flow->bodies.size(); ++i) legalized(flow->bodies[i]);
    for (const graph::Origin& origin : node.origins) {
      vm::AbsentNode* entry = find(origin);
      if (entry == nullptr || entry->fate == Fate::Bytecode) continue;
      if (flow) set(*entry, Fate::Bytecode, "control flow");
      if (node.as<graph::Append>()) set(*entry, Fate::Bytecode, "appends in place");
      if (node.as<graph::View>()) set(*entry, Fate::Removed, "a view of the same memory");
      if (node.as<graph::CallKernel>()) set(*entry, Fate::Removed, "has no elements to compute");
    }
  }
}

std::vector<vm::AbsentNode> NodeLedger::absent_from(const std::vector<vm::CallSite>& sites) const {
  std::vector<bool> is_launched(nodes_.size());
  for (const vm::CallSite& site : sites) {
    for (const vm::OnnxNode& node : site.nodes) {
      if (const auto found = positions_.find({node.name, node.op_type}); found != positions_.end())
        is_launched[found->second] = true;
    }
  }
  std::vector<vm::AbsentNode> absent;
  for (size_t i = 0; i < nodes_.size(); ++i) {
    if (!is_launched[i]) absent.push_back(nodes_[i]);
  }
  return absent;
}

}  // namespace ingot::driver
