#include "frontend/declaration.h"

#include <set>

#include "frontend/onnx/protos.h"
#include "runtime/io/mapped_file.h"

namespace ingot::frontend {
namespace {

/// Goes to every tensor that the importer can reach.
class DataFileFinder {
 public:
  explicit DataFileFinder(std::set<std::string>& files) : files_(files) {}

  void visit(const onnx::ModelProto& model) {
    visit(model.graph());
    for (const onnx::FunctionProto& function : model.functions()) {
      for (const auto& node : function.node()) visit_each(node.attribute());
      visit_each(function.attribute_proto());
    }
  }

 private:
  void visit(const onnx::GraphProto& graph) {
    visit_each(graph.initializer());
    visit_each(graph.sparse_initializer());
    for (const auto& node : graph.node()) visit_each(node.attribute());
  }

  void visit(const onnx::AttributeProto& attribute) {
    if (attribute.has_t()) visit(attribute.t());
    if (attribute.has_sparse_tensor()) visit(attribute.sparse_tensor());
    if (attribute.has_g()) visit(attribute.g());
  }

  void visit(const onnx::SparseTensorProto& tensor) {
    visit(tensor.values());
    visit(tensor.indices());
  }

  void visit(const onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location") files_.insert(entry.value());
    }
  }

  template <typename Messages>
  void visit_each(const Messages& messages) {
    for (const auto& message : messages) visit(message);
  }

  std::set<std::string>& files_;
};

Declaration declaration_of(const onnx::ModelProto& model) {
  Declaration declaration{.inputs = decode_inputs(model.graph()),
                          .outputs = decode_outputs(model.graph()),
                          .producer_name = model.producer_name(),
                          .domain = model.domain(),
                          .description = model.doc_string(),
                          .graph_name = model.graph().name(),
                          .graph_description = model.graph().doc_string(),
                          .version = model.model_version()};
  for (const auto& entry : model.metadata_props()) declaration.metadata[entry.key()] = entry.value();
  return declaration;
}

}  // namespace

Declaration read_declaration(const std::string& path) {
  const auto model = parse_model(runtime::MappedFile(path).bytes(), &path);
  Declaration declaration = declaration_of(*model);
  std::set<std::string> locations;
  DataFileFinder(locations).visit(*model);
  for (const std::string& location : locations) {
    try {
      declaration.data_files.emplace(location, find_data_file(path, location));
    } catch (const Error&) {
      continue;  // The import says what is wrong with it.
    }
  }
  return declaration;
}

Declaration read_declaration(std::span<const std::byte> bytes) {
  return declaration_of(*parse_model(bytes, nullptr));
}

}  // namespace ingot::frontend
