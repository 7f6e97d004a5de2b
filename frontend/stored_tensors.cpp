#include "frontend/stored_tensors.h"

namespace ingot::frontend {
namespace {

void visit_graph(OnnxGraph& graph, const StoredTensorVisitor& visit);

/// Gives a Constant that spells its numbers out a tensor in their place.
void store_numbers(Attributes& attributes) {
  const auto store = [&]<typename Kind>(const char* name, Tensor (*to_tensor)(const Kind&)) {
    const auto found = attributes.find(name);
    if (attributes.size() != 1 || found == attributes.end() || !std::holds_alternative<Kind>(found->second))
      return;
    attributes = {
        {"value", StoredTensor([tensor = to_tensor(std::get<Kind>(found->second))] { return tensor; })}};
  };
  store("value_int", +[](const int64_t& item) { return Tensor::from<int64_t>({}, {item}); });
  store(
      "value_ints",
      +[](const std::vector<int64_t>& items) { return Tensor::from({std::ssize(items)}, items); });
  store(
      "value_float", +[](const double& item) { return Tensor::from<float>({}, {static_cast<float>(item)}); });
  store(
      "value_floats", +[](const std::vector<double>& items) {
        return Tensor::from<float>({std::ssize(items)}, {items.begin(), items.end()});
      });
}

void visit_attributes(Attributes& attributes, const std::string& owner, const StoredTensorVisitor& visit) {
  for (auto& [name, attribute] : attributes) {
    if (auto* tensor = std::get_if<StoredTensor>(&attribute)) visit(owner, *tensor);
    if (auto* shared = std::get_if<std::shared_ptr<const OnnxGraph>>(&attribute)) {
      const auto own = std::make_shared<OnnxGraph>(**shared);
      visit_graph(*own, visit);
      *shared = own;
    }
  }
}

void visit_graph(OnnxGraph& graph, const StoredTensorVisitor& visit) {
  for (auto& [name, tensor] : graph.initializers) visit(name, tensor);
  for (OnnxNode& node : graph.nodes) {
    // To ONNX Runtime, a Constant is an initializer.
    const bool is_constant = node.qualified_type() == "Constant" && node.outputs.size() == 1;
    if (is_constant) store_numbers(node.attributes);
    visit_attributes(node.attributes, is_constant ? node.outputs[0] : "", visit);
  }
}

}  // namespace

void for_each_stored_tensor(OnnxModel& model, const StoredTensorVisitor& visit) {
  visit_graph(model.graph, visit);
  for (auto& [name, function] : model.functions) {
    visit_graph(function.body, visit);
    visit_attributes(function.defaults, "", visit);
  }
}

}  // namespace ingot::frontend
