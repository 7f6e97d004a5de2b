#include "frontend/survey.h"

#include <set>
#include <unordered_map>

#include "frontend/limits.h"
#include "frontend/onnx/schemas.h"
#include "frontend/operators/custom.h"
#include "frontend/operators/operators.h"

namespace ingot::frontend {
namespace {

class NodeCounter {
 public:
  explicit NodeCounter(const OnnxModel& model) : model_(model) {}

  size_t count(const OnnxGraph& graph, int depth) {
    check_nesting(depth);
    if (const auto known = counts_.find(&graph); known != counts_.end()) return known->second;
    size_t total = 0;
    for (const OnnxNode& node : graph.nodes) {
      ++total;
      for (const OnnxGraph* subgraph : subgraphs_of(node)) total += count(*subgraph, depth + 1);
      if (const OnnxFunction* function = model_.function_for(node)) total += count(function->body, depth + 1);
      if (total > kMostNodes)
        throw Error("the model has more than {} nodes, with its functions written out", kMostNodes);
    }
    return counts_[&graph] = total;
  }

 private:
  const OnnxModel& model_;
  std::unordered_map<const OnnxGraph*, size_t> counts_;
};

/// What to tell the user of a model with this operator, if it belongs to one machine. Otherwise empty.
std::string_view machine_specific_advice(const std::string& name) {
  if (name.starts_with("com.microsoft.nchwc.") || name.starts_with("com.ms.internal.nhwc.")) {
    return "ONNX Runtime saved this model with its layouts for one machine: use the original model, or save "
           "it "
           "again at the level ORT_ENABLE_EXTENDED or below";
  }
  if (name == "com.microsoft.EPContext")
    return "ONNX Runtime saved this model as compiled code for one machine: use the original model";
  return "";
}

}  // namespace

bool is_supported(const OnnxNode& node, int opset) {
  const std::string type = node.qualified_type();
  return find_converter(type) != nullptr || has_standard_function(node, opset) || is_custom(type);
}

std::string explain_missing(const std::string& name) {
  const std::string_view advice = machine_specific_advice(name);
  return advice.empty() ? name + " is not supported" : std::string(advice);
}

void survey_operators(const OnnxModel& model, ModelSummary& summary) {
  std::vector<std::pair<const OnnxGraph*, Opsets>> graphs{{&model.graph, model.opsets}};
  std::set<const OnnxFunction*> seen;
  std::map<std::string, size_t> places_in_missing;
  for (size_t next = 0; next < graphs.size(); ++next) {
    const auto [graph, opsets] = graphs[next];
    for (const OnnxNode& node : graph->nodes) {
      const std::string name = node.qualified_type();
      ++summary.operators[name];
      for (const OnnxGraph* subgraph : subgraphs_of(node)) graphs.emplace_back(subgraph, opsets);
      const int opset = opset_of(node, opsets);
      if (const OnnxFunction* function = model.function_for(node)) {
        if (!seen.insert(function).second) continue;
        graphs.emplace_back(&function->body, function->opsets);
        graphs.back().second.insert(opsets.begin(), opsets.end());
      } else if (!is_supported(node, opset)) {
        const auto [place, is_new] = places_in_missing.emplace(name, summary.missing.size());
        if (is_new) summary.missing.push_back({name, opset, 0, node.name});
        ++summary.missing[place->second].node_count;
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
  for (const MissingOperator& missing : summary.missing) {
    if (const std::string_view advice = machine_specific_advice(missing.name); !advice.empty())
      throw Error("{}\n  {}", advice, to_string(missing));
  }
  std::string message = "the model uses operators that are not supported:";
  for (const MissingOperator& missing : summary.missing) message += "\n  " + to_string(missing);
  throw Error(message);
}

size_t count_expanded_nodes(const OnnxModel& model) { return NodeCounter(model).count(model.graph, 1); }

}  // namespace ingot::frontend
