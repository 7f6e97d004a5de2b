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
  using Weights = std::map<std::string, Tensor>;

  /// What was learnt of the graph that was offered last, for compiling its partitions.
  struct Offer {
    std::map<std::string, frontend::OnnxType> types;
    /// The inputs that ONNX Runtime holds to their declared shapes.
    std::set<std::string> checked_inputs;
    Weights given_weights;
    /// Whether any weights may have come from the program and not from its files.
    bool is_from_memory = true;
  };

  void choose_nodes(Ort::ConstGraph graph, OrtEpGraphSupportInfo& chosen);
  /// Those that the options put in place of the model's. Nothing if that cannot be known.
  std::optional<Weights> find_given_weights(const frontend::OnnxModel& model) const;
  void report(const frontend::OnnxModel& model, const driver::Partitioning& partitioning) const;

  /// These two give what ONNX Runtime calls for a fused node. `context` gets the node that stands for it in
  /// an EPContext model, if one is being written.
  std::unique_ptr<FusedNode> compile(Ort::ConstGraph graph, Ort::ConstNode fused, Ort::Node& context);
  std::unique_ptr<FusedNode> load(Ort::ConstGraph graph, Ort::ConstNode fused);
  frontend::OnnxModel read_partition(Ort::ConstGraph graph) const;

  const Ort::SessionOptions options_;
  const Settings settings_;
  const Log log_;
  /// In a session that the provider has made for itself.
  const bool is_idle_ = is_making_inner_session();
  Runs runs_;
  size_t partition_count_ = 0;
  Offer offer_;
};

}  // namespace ingot::provider
