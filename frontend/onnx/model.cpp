#include "frontend/onnx/model.h"

#include <fmt/format.h>

#include <queue>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "frontend/onnx/element_types.h"

namespace ingot::frontend {
namespace {

std::string dimension_text(const OnnxType::Dimension& dimension) {
  const auto* name = std::get_if<std::string>(&dimension);
  return name == nullptr ? std::to_string(std::get<int64_t>(dimension)) : name->empty() ? "?" : *name;
}

}  // namespace

DType OnnxType::dtype() const {
  if (element_type == 0) throw Error("its type is neither a tensor nor a sequence or map of tensors");
  return dtype_from_onnx(element_type);
}

std::string to_string(const OnnxType& type) {
  std::string text = element_type_name(type.element_type);
  if (type.key_type != 0) {
    text = fmt::format("map<{}, {}>", element_type_name(type.key_type), text);
  } else if (type.shape) {
    std::vector<std::string> dimensions;
    for (const OnnxType::Dimension& dimension : *type.shape) dimensions.push_back(dimension_text(dimension));
    text += fmt::format("[{}]", fmt::join(dimensions, ", "));
  } else {
    text += "[...]";
  }
  if (type.is_sequence) text = "sequence<" + text + ">";
  return type.is_optional ? "optional<" + text + ">" : text;
}

int opset_of(const OnnxNode& node, const Opsets& opsets) {
  const auto found = opsets.find(node.domain);
  return found == opsets.end() ? 0 : found->second;
}

const OnnxFunction* OnnxModel::function_for(const OnnxNode& node) const {
  const auto found = functions.find({node.qualified_type(), node.overload});
  return found == functions.end() ? nullptr : &found->second;
}

std::vector<const OnnxGraph*> subgraphs_of(const OnnxNode& node) {
  std::vector<const OnnxGraph*> graphs;
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const OnnxGraph>>(&attribute)) {
      graphs.push_back(graph->get());
    }
  }
  return graphs;
}

std::vector<std::string_view> names_read(const OnnxNode& node) {
  std::vector<std::string_view> names(node.inputs.begin(), node.inputs.end());
  for (const OnnxGraph* graph : subgraphs_of(node)) {
    std::unordered_set<std::string_view> own;
    for (const OnnxParameter& input : graph->inputs) own.insert(input.name);
    for (const auto& [name, tensor] : graph->initializers) own.insert(name);
    for (const OnnxNode& inner : graph->nodes) {
      for (const std::string_view name : names_read(inner)) {
        if (!own.contains(name)) names.push_back(name);
      }
      own.insert(inner.outputs.begin(), inner.outputs.end());
    }
    for (const OnnxParameter& output : graph->outputs) {
      if (!own.contains(output.name)) names.push_back(output.name);
    }
  }
  return names;
}

void sort_nodes(OnnxGraph& graph) {
  std::vector<OnnxNode>& nodes = graph.nodes;
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].outputs) {
      if (!name.empty() && !producers.emplace(name, i).second) {
        throw Error(R"(nodes "{}" and "{}" both produce "{}")", nodes[producers[name]].name, nodes[i].name,
                    name);
      }
    }
  }

  std::vector<std::vector<size_t>> users(nodes.size());
  std::vector<size_t> waiting_for(nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string_view name : names_read(nodes[i])) {
      const auto producer = producers.find(name);
      if (producer == producers.end()) continue;
      users[producer->second].push_back(i);
      ++waiting_for[i];
    }
    if (waiting_for[i] == 0) ready.push(i);
  }

  std::vector<OnnxNode> sorted;
  while (!ready.empty()) {
    const size_t next = ready.top();
    ready.pop();
    sorted.push_back(std::move(nodes[next]));
    for (const size_t user : users[next]) {
      if (--waiting_for[user] == 0) ready.push(user);
    }
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (waiting_for[i] > 0) throw Error(R"(node "{}" depends on a cycle of nodes)", nodes[i].name);
  }
  nodes = std::move(sorted);
}

}  // namespace ingot::frontend
