#include "graph/legalize/concat_in_place.h"

#include <algorithm>
#include <utility>

#include "graph/ir/uses.h"
#include "graph/ops/movement.h"
#include "tir/ir/traverse.h"

namespace ingot::graph {
namespace {

/// The same call, writing from `start` on along one axis of a larger output.
Node writing_into(Node node, const TensorType& whole, size_t axis, int64_t start) {
  CallKernel call = *node.as<CallKernel>();
  const Buffer part = call.kernel.parameters.back();
  tir::BufferInfo info = *part;
  info.shape[axis] = whole.shape[axis];
  const Buffer output = call.kernel.parameters.back() = Buffer(std::move(info));
  call.kernel.body = tir::rewrite_accesses(call.kernel.body, [&](tir::Access& access) {
    if (access.buffer != part) return;
    access.buffer = output;
    access.indices[axis] = access.indices[axis] + start;
  });
  call.reusable_inputs.clear();
  node.op = std::make_shared<const CallKernel>(std::move(call));
  node.outputs = {Value({.type = whole})};
  return node;
}

}  // namespace

InPlaceConcats::InPlaceConcats(const Function& function) : uses_(count_uses(function)) {}

void InPlaceConcats::offer(const Node& call, size_t position) { offered_[call.outputs[0]] = position; }

std::optional<Node> InPlaceConcats::replace(const Node& concat, std::vector<Node>& nodes) const {
  const size_t axis = concat.as<Concat>()->axis;
  const TensorType& whole = concat.outputs[0].type();
  const auto can_move = [&](const Value& part) {
    // The whole is allocated when its first part is computed, so its size must be known from any part's.
    Shape shape = part.shape();
    const bool is_fixed = std::exchange(shape[axis], whole.shape[axis]).is_integer();
    return is_fixed && TensorType{part.dtype(), shape} == whole && offered_.contains(part) &&
           uses_.at(part) == 1;
  };
  if (!std::ranges::all_of(concat.inputs, can_move)) return std::nullopt;

  Node assemble{std::make_shared<const Assemble>(), {}, concat.outputs, concat.origins};
  int64_t start = 0;
  for (const Value& part : concat.inputs) {
    Node& producer = nodes[offered_.at(part)];
    producer = writing_into(producer, whole, axis, start);
    merge(producer.origins, concat.origins);
    assemble.inputs.push_back(producer.outputs[0]);
    start += part.shape()[axis].integer();
  }
  return assemble;
}

}  // namespace ingot::graph
