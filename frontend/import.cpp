#include "frontend/import.h"

#include <algorithm>
#include <set>

#include "frontend/importer.h"
#include "frontend/onnx/schemas.h"
#include "frontend/operators/operators.h"
#include "frontend/signature.h"

namespace ingot::frontend {
namespace {

void note_missing(const OnnxNode& node, int opset, std::vector<MissingOperator>& missing) {
  const std::string name = node.qualified_type();
  auto entry = std::ranges::find(missing, name, &MissingOperator::name);
  if (entry == missing.end()) entry = missing.insert(entry, {name, opset, 0, node.name});
  ++entry->node_count;
}

/// Counts the operators of every graph that the model can reach, and lists those that we lack.
void survey_operators(const OnnxModel& model, ModelSummary& summary) {
  std::vector<std::pair<const OnnxGraph*, Opsets>> graphs{{&model.graph, model.opsets}};
  std::set<const OnnxFunction*> seen;
  for (size_t next = 0; next < graphs.size(); ++next) {
    const auto [graph, opsets] = graphs[next];
    for (const OnnxNode& node : graph->nodes) {
      ++summary.operators[node.qualified_type()];
      for (const OnnxGraph* subgraph : subgraphs_of(node)) graphs.emplace_back(subgraph, opsets);
      const int opset = opset_of(node, opsets);
      if (const OnnxFunction* function = model.function_for(node)) {
        if (!seen.insert(function).second) continue;
        graphs.emplace_back(&function->body, function->opsets);
        graphs.back().second.insert(opsets.begin(), opsets.end());
      } else if (!find_converter(node.qualified_type()) && !has_standard_function(node, opset)) {
        note_missing(node, opset, summary.missing);
      }
    }
  }
}

void require_supported(const OnnxModel& model) {
  const auto opset = model.opsets.find(kDefaultDomain);
  if (opset != model.opsets.end() && opset->second > kNewestOpset) {
    throw Error("the model uses opset {}, but the newest that Ingot knows is {}", opset->second,
                kNewestOpset);
  }
  ModelSummary summary;
  survey_operators(model, summary);
  if (summary.missing.empty()) return;
  std::string message = "the model uses operators that are not supported:";
  for (const MissingOperator& missing : summary.missing) message += "\n  " + to_string(missing);
  throw Error(message);
}

graph::Function import_model(const OnnxModel& model, const ImportOptions& options) {
  require_supported(model);
  if (model.graph.outputs.empty()) throw Error("the model has no outputs");
  Builder builder;
  std::vector<Datum> inputs = declare_inputs(builder, model.graph, options);
  declare_outputs(builder, model.graph, import_nodes(builder, model, std::move(inputs), options));
  return builder.finish();
}

std::vector<ModelSummary::Parameter> describe(const std::vector<OnnxParameter>& parameters) {
  std::vector<ModelSummary::Parameter> described;
  for (const OnnxParameter& parameter : parameters)
    described.push_back({parameter.name, to_string(parameter.type)});
  return described;
}

}  // namespace

graph::Function import_onnx(const std::string& path, const ImportOptions& options) {
  return import_model(load_model(path), options);
}

graph::Function import_onnx(std::span<const std::byte> bytes, const ImportOptions& options) {
  return import_model(load_model(bytes), options);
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
