#include "plan/regions/concat_in_place.h"

#include <algorithm>
#include <utility>

#include "graph/ir/uses.h"
#include "plan/regions/kernel_builder.h"

namespace ingot::plan {

void write_into(graph::CallKernel& call, const Destination& destination) {
  const size_t axis = destination.axis;
  const Buffer part = call.kernel.parameters.back();
  BufferInfo info = *part;
  info.shape[axis] = destination.whole.shape[axis];
  const Buffer output = call.kernel.parameters.back() = Buffer(std::move(info));
  call.kernel.body = rewrite_accesses(call.kernel.body, [&](Access& access) {
    if (access.buffer != part) return;
    access.buffer = output;
    access.indices[axis] = access.indices[axis] + destination.start;
  });
  call.reusable_inputs.clear();
}

namespace {

std::shared_ptr<const RegionCall> redirected(RegionCall call, const Destination& destination) {
  Region region = *call.region;
  write_into(call, region.destination.emplace(destination));
  call.region = std::make_shared<const Region>(std::move(region));
  return std::make_shared<const RegionCall>(std::move(call));
}

/// Writes its input into a larger tensor, from `start` on along an axis.
struct CopyPart final : graph::Operator {
  CopyPart(size_t axis, Expr extent, Expr start)
      : axis(axis), extent(std::move(extent)), start(std::move(start)) {}
  std::string name() const override { return "concat"; }

  void define(Definition& definition) const override {
    const Buffer& part = definition.input(0);
    Shape whole = part->shape;
    whole[axis] = definition.size(extent);
    definition.output(definition.scatter("concat", whole, part->shape, [&](const Indices& at) {
      Indices place = at;
      place[axis] = place[axis] + start;
      return Placed{place, part(at), place[axis] < whole[axis]};
    }));
  }

  size_t axis;
  Expr extent;
  Expr start;
};

}  // namespace

bool joins_many_parts(const Node& node) {
  constexpr size_t kFewOperands = 8;
  const auto* concat = node.as<graph::Concat>();
  if (concat == nullptr || node.inputs.size() <= kFewOperands || node.outputs[0]->elements) return false;
  return std::ranges::all_of(node.inputs, [&](const Value& part) {
    graph::TensorType type = part.type();
    type.shape[concat->axis] = node.outputs[0].shape()[concat->axis];
    return type == node.outputs[0].type();
  });
}

Node copy_each_part(const Node& concat, const std::shared_ptr<const Target>& target,
                    std::vector<Node>& nodes) {
  const graph::TensorType& whole = concat.outputs[0].type();
  Node assemble{std::make_shared<const graph::Assemble>(), {}, concat.outputs, concat.origins};
  const size_t axis = concat.as<graph::Concat>()->axis;
  // With sizes for its place, operands of one shape share a kernel.
  const auto named = [&](const char* name, const Expr& formula) {
    const Var size = size_with_guess(name, estimate(formula));
    nodes.push_back({std::make_shared<const graph::NameSize>(size, formula), {}, {}, concat.origins});
    return size;
  };
  const Expr extent = whole.shape[axis].is_integer() ? whole.shape[axis] : named("extent", whole.shape[axis]);
  Expr start = 0;
  for (const Value& part : concat.inputs) {
    const Var first = named("start", start);
    const Node copy{std::make_shared<const CopyPart>(axis, extent, first),
                    {part},
                    {Value({.type = whole})},
                    concat.origins};
    nodes.push_back(
        build_kernel(std::make_shared<const Region>(Region{.chains = {{copy}}, .target = target})).node);
    assemble.inputs.push_back(copy.outputs[0]);
    start = first + part.shape()[axis];
  }
  return assemble;
}

InPlaceConcats::InPlaceConcats(const graph::Function& function) : uses_(count_uses(function)) {}

void InPlaceConcats::offer(const std::vector<Node>& nodes, size_t first) {
  offered_[nodes.back().outputs[0]] = {first, nodes.size()};
}

std::optional<Node> InPlaceConcats::replace(const Node& concat, std::vector<Node>& nodes) const {
  const size_t axis = concat.as<graph::Concat>()->axis;
  const graph::TensorType& whole = concat.outputs[0].type();
  const auto can_move = [&](const Value& part) {
    // The whole is allocated when its first part is computed, so its size must be known from any part's.
    Shape shape = part.shape();
    const bool is_fixed = std::exchange(shape[axis], whole.shape[axis]).is_integer();
    return is_fixed && graph::TensorType{part.dtype(), shape} == whole && offered_.contains(part) &&
           uses_.at(part) == 1;
  };
  if (!std::ranges::all_of(concat.inputs, can_move)) return std::nullopt;

  Node assemble{std::make_shared<const graph::Assemble>(), {}, concat.outputs, concat.origins};
  int64_t start = 0;
  for (const Value& part : concat.inputs) {
    const auto [first, end] = offered_.at(part);
    std::vector<Value> versions;
    for (Node& producer : std::span(nodes).subspan(first, end - first)) {
      if (producer.as<graph::Assemble>()) {
        producer.inputs = versions;
      } else {
        producer.op = redirected(*producer.as<RegionCall>(), {whole, axis, start});
        merge(producer.origins, concat.origins);
      }
      producer.outputs = {versions.emplace_back(Value({.type = whole}))};
    }
    assemble.inputs.push_back(versions.back());
    start += part.shape()[axis].integer();
  }
  return assemble;
}

}  // namespace ingot::plan
