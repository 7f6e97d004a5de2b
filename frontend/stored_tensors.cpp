#include "frontend/stored_tensors.h"

namespace ingot::frontend {
namespace {

void visit_graph(OnnxGraph& graph, const StoredTensorVisitor& visit);

void visit_attributes(Attributes& attributes, const StoredTensorVisitor& visit) {
  for (auto& [name, attribute] : attributes) {
    if (auto* tensor = std::get_if<StoredTensor>(&attribute)) visit("", *tensor);
    if (auto* shared = std::get_if<std::shared_ptr<const OnnxGraph>>(&attribute)) {
      const auto own = std::make_shared<OnnxGraph>(**shared);
      visit_graph(*own, visit);
      *shared = own;
    }
  }
}

void visit_graph(OnnxGraph& graph, const StoredTensorVisitor& visit) {
  for (auto& [name, tensor] : graph.initializers) visit(name, tensor);
  for (OnnxNode& node : graph.nodes) visit_attributes(node.attributes, visit);
}

}  // namespace

void for_each_stored_tensor(OnnxModel& model, const StoredTensorVisitor& visit) {
  visit_graph(model.graph, visit);
  for (auto& [name, function] : model.functions) {
    visit_graph(function.body, visit);
    visit_attributes(function.defaults, visit);
  }
}

}  // namespace ingot::frontend
