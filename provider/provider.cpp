#include "provider/provider.h"

#include "frontend/stored_tensors.h"
#include "provider/context_nodes.h"
#include "provider/machines.h"
#include "provider/partition.h"

namespace ingot::provider {
namespace {

using frontend::OnnxModel;

/// Earlier versions do not pass a fused node what only the bodies of its nodes read.
constexpr int kFirstToPassCaptures = 27;

Provider& self(OrtEp* base) { return *static_cast<Provider*>(base); }

/// `borrows_weights` lets ONNX Runtime drop the initializers that only these nodes read.
void take(OrtEpGraphSupportInfo& chosen, const std::vector<const OrtNode*>& nodes, bool borrows_weights) {
  const OrtNodeFusionOptions options{.ort_version_supported = ORT_API_VERSION,
                                     .drop_constant_initializers = borrows_weights};
  Ort::ThrowOnError(
      Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(&chosen, nodes.data(), nodes.size(), &options));
}

void use_weights(const std::map<std::string, Tensor>& weights, OnnxModel& model) {
  if (weights.empty()) return;
  frontend::for_each_stored_tensor(model, [&](const std::string& name, frontend::StoredTensor& stored) {
    if (weights.contains(name)) stored = [tensor = weights.at(name)] { return tensor; };
  });
}

}  // namespace

struct Provider::FusedNode : OrtNodeComputeInfo {
  FusedNode(Runs& runs, Wiring wiring, std::unique_ptr<Runner> runner)
      : OrtNodeComputeInfo{.ort_version_supported = ORT_API_VERSION},
        runs(runs),
        wiring(std::move(wiring)),
        runner(std::move(runner)) {
    CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) -> OrtStatus* {
      *state = nullptr;
      return nullptr;
    };
    ReleaseState = [](OrtNodeComputeInfo*, void*) {};
    Compute = [](OrtNodeComputeInfo* base, void*, OrtKernelContext* context) {
      const auto& node = *static_cast<FusedNode*>(base);
      return status_of([&] { node.runs.call(*node.runner, node.wiring, context); });
    };
  }

  Runs& runs;
  Wiring wiring;
  std::unique_ptr<Runner> runner;
};

Provider::Provider(const OrtSessionOptions& options, const OrtLogger& logger)
    : OrtEp{.ort_version_supported = ORT_API_VERSION},
      options_(Ort::ConstSessionOptions(&options).Clone()),
      settings_(options),
      log_(logger, settings_) {
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* base, const OrtGraph* graph, OrtEpGraphSupportInfo* chosen) noexcept {
    return status_of([&] { self(base).choose_nodes(Ort::ConstGraph(graph), *chosen); });
  };
  Compile = [](OrtEp* base, const OrtGraph** graphs, const OrtNode** fused, size_t count,
               OrtNodeComputeInfo** results, OrtNode** contexts) noexcept {
    return status_of([&] {
      std::vector<std::pair<std::unique_ptr<FusedNode>, Ort::Node>> made(count);
      for (size_t index = 0; index < count; ++index) {
        made[index].first = self(base).compile(Ort::ConstGraph(graphs[index]), Ort::ConstNode(fused[index]),
                                               made[index].second);
      }
      for (size_t index = 0; index < count; ++index) {
        results[index] = made[index].first.release();
        if (contexts != nullptr) contexts[index] = made[index].second.release();
      }
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** nodes, size_t count) noexcept {
    for (OrtNodeComputeInfo* node : std::span(nodes, count)) delete static_cast<FusedNode*>(node);
  };
  OnRunStart = [](OrtEp* base, const OrtRunOptions* run) noexcept {
    return status_of([&] { self(base).runs_.start(run); });
  };
  OnRunEnd = [](OrtEp* base, const OrtRunOptions*, bool) noexcept {
    return status_of([&] { self(base).runs_.end(); });
  };
}

void Provider::choose_nodes(Ort::ConstGraph graph, OrtEpGraphSupportInfo& chosen) {
  const bool is_body = graph.GetParentNode() != nullptr;
  // Once nodes of a body are taken, the node that has it no longer can be. Nor can a body hold an EPContext.
  if (is_idle_ || (is_body && (settings_.writes_context || is_body_of_candidate(graph)))) return;
  const std::vector<Ort::ConstNode> nodes = graph.GetNodes();
  if (nodes.empty()) return;
  if (std::ranges::any_of(nodes, is_context_node)) {
    // What was left when the model was written is left again, so that it starts with no compile.
    for (const Ort::ConstNode node : nodes) {
      if (is_context_node(node)) take(chosen, {node}, false);
    }
    return;
  }

  HostGraph host(graph);
  std::optional<Weights> given = find_given_weights(host.model);
  if (!given) return;
  use_weights(*given, host.model);
  driver::Partitioning partitioning =
      driver::partition_model(host.model, {.left = host.unavailable,
                                           .may_compile_late = !settings_.writes_context,
                                           .takes_slivers = settings_.must_take_all,
                                           .may_capture = onnxruntime_version >= kFirstToPassCaptures});
  report(host.model, partitioning);
  if (partitioning.partitions.empty()) return;
  for (const std::vector<size_t>& positions : partitioning.partitions) {
    std::vector<const OrtNode*> taken;
    for (const size_t position : positions) taken.push_back(host.nodes[position]);
    take(chosen, taken, true);
  }
  const std::vector<std::string> inputs = is_body ? std::vector<std::string>() : names_of(graph.GetInputs());
  const std::filesystem::path path = graph.GetModelPath();
  const bool is_from_memory =
      path.empty() || !given->empty() || settings_.writes_context || has_files_in_memory(path, options_);
  offer_ = {std::move(partitioning.types), {inputs.begin(), inputs.end()}, std::move(*given), is_from_memory};
}

std::optional<Provider::Weights> Provider::find_given_weights(const OnnxModel& model) const {
  // A session with these options would write its own model where the user's belongs.
  if (settings_.writes_context) return Weights();
  try {
    return find_given_initializers(driver::initializer_names(model), options_);
  } catch (const std::exception& error) {
    log_.warn(fmt::format(
        "Ingot takes no node, as the session's options hold something, such as external initializers, that "
        "keeps it from seeing the weights: {}",
        error.what()));
    return std::nullopt;
  }
}

void Provider::report(const OnnxModel& model, const driver::Partitioning& partitioning) const {
  const std::vector<frontend::OnnxNode>& nodes = model.graph.nodes;
  const size_t count = partitioning.partitions.size();
  log_.note(fmt::format("Ingot takes {} of {} nodes, in {} partition{}",
                        nodes.size() - partitioning.left.size(), nodes.size(), count, count == 1 ? "" : "s"));
  for (const auto& [position, reason] : partitioning.left)
    log_.note(
        fmt::format(R"(node "{}" ({}) is left: {})", nodes[position].name, nodes[position].op_type, reason));
}

OnnxModel Provider::read_partition(Ort::ConstGraph graph) const {
  OnnxModel model = HostGraph(graph).model;
  use_weights(offer_.given_weights, model);
  for (frontend::OnnxParameter& input : model.graph.inputs) input.type = offer_.types.at(input.name);
  return model;
}

std::unique_ptr<Provider::FusedNode> Provider::compile(Ort::ConstGraph graph, Ort::ConstNode fused,
                                                       Ort::Node& context) {
  if (is_context_node(graph.GetNodes().front())) return load(graph, fused);
  const OnnxModel model = read_partition(graph);
  const std::vector<std::string> inputs = names_of(model.graph.inputs);
  Wiring wiring(fused, inputs, names_of(model.graph.outputs));
  const std::string name = fmt::format("partition {}", ++partition_count_);
  const Compiler compiler(settings_, log_, offer_.is_from_memory);
  if (settings_.writes_context) {
    const Executable executable = compiler.provide(name, model);
    context = write_context_node(fused, executable, graph.GetModelPath(), settings_);
    return std::make_unique<FusedNode>(runs_, std::move(wiring), std::make_unique<Machines>(executable));
  }
  const bool are_inputs_checked = std::ranges::all_of(
      inputs, [&](const std::string& input) { return offer_.checked_inputs.contains(input); });
  return std::make_unique<FusedNode>(runs_, std::move(wiring),
                                     std::make_unique<Partition>(name, model, are_inputs_checked, compiler,
                                                                 Partition::Host{options_, log_}));
}

std::unique_ptr<Provider::FusedNode> Provider::load(Ort::ConstGraph graph, Ort::ConstNode fused) {
  const Ort::ConstNode node = graph.GetNodes().front();
  auto machines = std::make_unique<Machines>(read_context_node(node, graph.GetModelPath(), settings_));
  machines->prepare();
  log_.note(fmt::format(R"(node "{}" was loaded with no compile)", node.GetName()));
  return std::make_unique<FusedNode>(
      runs_, Wiring(fused, names_of(node.GetInputs()), names_of(node.GetOutputs())), std::move(machines));
}

}  // namespace ingot::provider
