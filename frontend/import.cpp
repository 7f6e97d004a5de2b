#include "frontend/import.h"

#include "frontend/importer.h"
#include "frontend/signature.h"
#include "frontend/stored_tensors.h"
#include "frontend/survey.h"

namespace ingot::frontend {
namespace {

void watch_tensors(OnnxModel& model, const std::function<void(const Tensor&)>& on_tensor) {
  for_each_stored_tensor(model, [&](const std::string&, StoredTensor& stored) {
    stored = [decode = std::move(stored), &on_tensor] {
      const Tensor tensor = decode();
      on_tensor(tensor);
      return tensor;
    };
  });
}

std::vector<ModelSummary::Parameter> describe(const std::vector<OnnxParameter>& parameters) {
  std::vector<ModelSummary::Parameter> described;
  for (const OnnxParameter& parameter : parameters)
    described.push_back({parameter.name, to_string(parameter.type)});
  return described;
}

}  // namespace

graph::Function import_onnx(const std::string& path, const ImportOptions& options) {
  return import_onnx(load_model(path), options);
}

graph::Function import_onnx(std::span<const std::byte> bytes, const ImportOptions& options) {
  return import_onnx(load_model(bytes), options);
}

graph::Function import_onnx(OnnxModel model, const ImportOptions& options) {
  require_supported(model);
  if (model.graph.outputs.empty()) throw Error("the model has no outputs");
  if (options.on_tensor) watch_tensors(model, options.on_tensor);
  Builder builder;
  std::vector<Datum> inputs = declare_inputs(builder, model.graph, options);
  declare_outputs(builder, model.graph, import_nodes(builder, model, std::move(inputs), options));
  return builder.finish();
}

ModelSummary summarize_onnx(const std::string& path) {
  const OnnxModel model = load_model(path);
  ModelSummary summary{model.producer, model.opsets, describe(model.graph.inputs),
                       describe(model.graph.outputs)};
  survey_operators(model, summary);
  return summary;
}

std::string to_string(const MissingOperator& missing) {
  return fmt::format(R"({} (opset {}): node "{}"{})", missing.name, missing.opset, missing.first_node,
                     missing.node_count > 1 ? fmt::format(" and {} more", missing.node_count - 1) : "");
}

}  // namespace ingot::frontend
