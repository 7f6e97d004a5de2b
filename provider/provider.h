#pragma once

#include <map>
#include <span>

#include "frontend/onnx/model.h"
#include "provider/graph_reader.h"
#include "provider/runs.h"
#include "provider/settings.h"

namespace ingot::provider {

/// The provider of one session. ONNX Runtime offers it each graph, bodies first, and then has it compile what
/// it took of that graph.
class Provider final : public OrtEp {
 public:
  Provider(const OrtSessionOptions& options, const OrtLogger& logger);

 private:
  struct FusedNode;

  void choose_nodes(Ort::ConstGraph graph, OrtEpGraphSupportInfo& chosen);
  /// False if it cannot be known what the model's weights are.
  bool find_given_weights(const frontend::OnnxModel& model);
  void report(const frontend::OnnxModel& model, const driver::Partitioning& partitioning) const;

  /// These two give what ONNX Runtime calls for a fused node. `context` gets the node that stands for it in
  /// an EPContext model, if one is being written.
  std::unique_ptr<FusedNode> compile(Ort::ConstGraph graph, Ort::ConstNode fused, Ort::Node& context);
  std::unique_ptr<FusedNode> load(Ort::ConstGraph graph, Ort::ConstNode fused);
  frontend::OnnxModel read_partition(Ort::ConstGraph graph) const;
  void use_given_weights(frontend::OnnxModel& model) const;

  const Ort::SessionOptions options_;
  const Settings settings_;
  const Log log_;
  /// In a session that the provider has made for itself.
  const bool is_idle_ = is_making_inner_session();
  Runs runs_;
  size_t partition_count_ = 0;

  // Of the graph that was offered last.
  std::map<std::string, frontend::OnnxType> types_;
  /// The inputs that ONNX Runtime holds to their declared shapes.
  std::set<std::string> checked_inputs_;
  std::map<std::string, Tensor> given_weights_;
};

}  // namespace ingot::provider
