#include "graph/legalize/versions.h"

#include "graph/ir/instructions.h"
#include "graph/legalize/kernel_builder.h"
#include "graph/ops/versioned.h"
#include "tir/arith/analyzer.h"

namespace ingot::graph {
namespace {

struct StepVersion final : Operator {
  explicit StepVersion(const Versioned& whole) : whole(whole) {}
  std::string name() const override { return whole.name() + "_step"; }
  void define(Definition& definition) const override { whole.define_step(definition); }

  const Versioned& whole;
};

Node only_if(const Expr& condition, Node node) {
  CallKernel call = *node.as<CallKernel>();
  call.condition = condition;
  call.reusable_inputs.clear();
  node.op = std::make_shared<const CallKernel>(std::move(call));
  node.outputs = {Value({.type = node.outputs[0].type()})};
  return node;
}

}  // namespace

bool has_two_versions(const Node& node) {
  return node.as<Versioned>() != nullptr && !node.as<Versioned>()->is_step.is_integer();
}

std::vector<Node> build_versions(const Function& function, const Group& group) {
  const Versioned& leader = *function.nodes[group.leader].as<Versioned>();
  const Node step = only_if(leader.is_step, build_kernel(function, group, StepVersion(leader)));
  const Node bulk = only_if(tir::simplify(~leader.is_step), build_kernel(function, group, leader));
  return {step,
          bulk,
          {std::make_shared<const Assemble>(),
           {step.outputs[0], bulk.outputs[0]},
           function.nodes[group.nodes.back()].outputs,
           bulk.origins}};
}

}  // namespace ingot::graph
