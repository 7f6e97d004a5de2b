#include "graph/passes/keep_tensors.h"

#include <algorithm>

#include "graph/ir/onnx_tensor.h"
#include "graph/ops/movement.h"

namespace ingot::graph {
namespace {

/// Picks all the elements of a row-major tensor, as they are.
Stride whole(const Shape& shape) {
  Stride stride{shape, std::vector<Expr>(shape.size(), 1)};
  for (size_t axis = shape.size(); axis-- > 1;) stride.strides[axis - 1] = stride.strides[axis] * shape[axis];
  return stride;
}

Stride transposed(const Shape& shape, const Permutation& permutation) {
  return {permute(shape, permutation), permute(whole(shape).strides, permutation)};
}

Stride sliced(const Shape& shape, const std::vector<Slice::Range>& ranges) {
  Stride stride = whole(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    stride.shape[axis] = ranges[axis].extent;
    stride.offset = stride.offset + ranges[axis].start * stride.strides[axis];
    stride.strides[axis] = stride.strides[axis] * ranges[axis].step;
  }
  return stride;
}

Stride part_of(const Node& concat, const Value& part) {
  const size_t axis = concat.as<Concat>()->axis;
  Stride stride = whole(concat.outputs[0].shape());
  stride.shape = part.shape();
  for (size_t i = 0; concat.inputs[i] != part; ++i)
    stride.offset = stride.offset + concat.inputs[i].shape()[axis] * stride.strides[axis];
  return stride;
}

/// Another value that has all of one's elements, and how to pick them out of it unless the order is the same.
struct Link {
  Value value;
  std::optional<Stride> stride;
};
using Links = std::unordered_map<Value, Link>;

void add_links(const Node& node, Links& earlier, Links& later) {
  if (node.inputs.empty() || node.outputs.empty()) return;
  const Value& input = node.inputs[0];
  const Value& output = node.outputs[0];
  if (node.as<Reshape>()) {
    earlier[output] = {input};
    later[input] = {output};
  } else if (const auto* transpose = node.as<Transpose>()) {
    earlier[output] = {input, transposed(input.shape(), transpose->permutation)};
    later[input] = {output, transposed(output.shape(), inverse(transpose->permutation))};
  } else if (const auto* slice = node.as<Slice>()) {
    earlier[output] = {input, sliced(input.shape(), slice->ranges)};
  } else if (node.as<Concat>()) {
    for (const Value& part : node.inputs) later[part] = {output, part_of(node, part)};
  }
}

/// Follows a few links from a value until one has a producer, and gives the tensor to that.
bool settle(OnnxTensor tensor, Value value, const Links& links,
            const std::unordered_map<Value, Node*>& producers) {
  constexpr int kMostLinks = 64;
  for (int step = 0; !producers.contains(value); ++step) {
    const auto link = links.find(value);
    if (link == links.end() || step == kMostLinks) return false;
    if (link->second.stride) tensor.path.insert(tensor.path.begin(), *link->second.stride);
    value = link->second.value;
  }
  Node& node = *producers.at(value);
  tensor.output = std::ranges::find(node.outputs, value) - node.outputs.begin();
  node.tensors.push_back(std::make_shared<const OnnxTensor>(std::move(tensor)));
  return true;
}

}  // namespace

Function keep_tensors(const Function& before, Function after) {
  if (std::ranges::all_of(before.nodes, [](const Node& node) { return node.tensors.empty(); })) return after;
  std::unordered_map<Value, Node*> producers;
  for (Node& node : after.nodes) {
    node.tensors.clear();
    for (const Value& output : node.outputs) producers[output] = &node;
  }
  Links earlier;
  Links later;
  for (const Node& node : before.nodes) add_links(node, earlier, later);
  for (const Node& node : before.nodes) {
    for (const auto& tensor : node.tensors) {
      const Value& value = node.outputs[tensor->output];
      if (!settle(*tensor, value, later, producers)) settle(*tensor, value, earlier, producers);
    }
  }
  return after;
}

}  // namespace ingot::graph
