#include "driver/check/probes.h"

#include <algorithm>
#include <cstring>
#include <unordered_set>
#include <utility>

#include "graph/ir/control_flow.h"

namespace ingot::driver {
namespace {

using graph::Value;
using tir::Expr;

/// The sizes that a probe needs: for each stride its shape, strides and offset, then the tensor's shape.
std::vector<Expr> sizes_of(const graph::OnnxTensor& tensor) {
  std::vector<Expr> sizes;
  for (const graph::Stride& stride : tensor.path) {
    sizes.insert(sizes.end(), stride.shape.begin(), stride.shape.end());
    sizes.insert(sizes.end(), stride.strides.begin(), stride.strides.end());
    sizes.push_back(stride.offset);
  }
  sizes.insert(sizes.end(), tensor.shape.begin(), tensor.shape.end());
  return sizes;
}

/// Nothing if the stride leads outside the source, which the check of a later node is about to report.
std::optional<Tensor> pick(const Tensor& source, std::span<const int64_t> shape,
                           std::span<const int64_t> strides, int64_t offset) {
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent <= 0; })) return std::nullopt;
  Tensor result = Tensor::empty(source.dtype(), {shape.begin(), shape.end()});
  const size_t bytes = size_of(source.dtype());
  const int64_t available = source.size();
  std::vector<int64_t> index(shape.size());
  auto* next = static_cast<std::byte*>(result.data());
  for (int64_t left = result.size(); left > 0; --left, next += bytes) {
    if (offset < 0 || offset >= available) return std::nullopt;
    std::memcpy(next, static_cast<const std::byte*>(source.data()) + offset * bytes, bytes);
    for (size_t axis = shape.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return result.dtype() == DType::String ? result.clone() : result;  // The text belongs to `source`.
}

}  // namespace

graph::Function Probes::insert(const graph::Function& function) {
  graph::Function result{function.name, function.parameters, {}, function.results};
  for (const graph::Node& node : function.nodes) {
    graph::Function single{.nodes = {node}};
    single = graph::transform_bodies(std::move(single), [this](const auto& body) { return insert(body); });
    result.nodes.push_back(std::move(single.nodes[0]));
    note_sources(node);
    for (const auto& tensor : node.tensors) {
      // Bodies compute these again, so two programs need not agree on how often.
      const Value& value = node.outputs[tensor->output];
      if (value->is_constant || value->elements) continue;
      result.nodes.push_back(
          {std::make_shared<const graph::Observe>(probes_.size(), sizes_of(*tensor)), {value}});
      probes_.push_back({value, tensor});
    }
  }
  return result;
}

void Probes::note_sources(const graph::Node& node) {
  const auto* flow = node.as<graph::ControlFlow>();
  const auto* loop = node.as<graph::Loop>();
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    Source source{node.inputs, node.origins, sources_.size()};
    if (flow) {
      source.inputs.clear();
      for (const graph::Function& body : flow->bodies) source.inputs.push_back(body.results[i].value);
    }
    if (loop && i < loop->carried) {
      // A body's other parameters are the very values that it takes from outside.
      source.inputs.push_back(node.inputs[i]);
      sources_[loop->bodies[0].parameters[i]] = {source.inputs, {}, sources_.size()};
    }
    sources_[node.outputs[i]] = std::move(source);
  }
}

void Probes::on_value(uint32_t probe, const Tensor& elements, std::span<const int64_t> sizes) {
  std::optional<Tensor> tensor = elements;
  for (const graph::Stride& stride : probes_[probe].tensor->path) {
    const size_t rank = stride.shape.size();
    tensor = pick(*tensor, sizes.first(rank), sizes.subspan(rank, rank), sizes[2 * rank]);
    if (!tensor) return;
    sizes = sizes.subspan(2 * rank + 1);
  }
  double count = 1;
  for (const int64_t extent : sizes) count *= static_cast<double>(std::max<int64_t>(extent, 0));
  if (count > 0 && count == static_cast<double>(tensor->size()))
    on_tensor(probes_[probe], tensor->reshaped({sizes.begin(), sizes.end()}));
}

std::vector<Value> Probes::trace_back(const Value& value,
                                      const std::function<bool(const Value&)>& goes_on) const {
  std::vector<Value> reached{value};
  std::unordered_set<Value> seen{value};
  for (size_t next = 0; next < reached.size(); ++next) {
    for (const Value& input : source_of(reached[next]).inputs) {
      if (sources_.contains(input) && seen.insert(input).second && goes_on(input)) reached.push_back(input);
    }
  }
  std::ranges::sort(reached, {}, [this](const Value& one) { return source_of(one).position; });
  return reached;
}

}  // namespace ingot::driver
