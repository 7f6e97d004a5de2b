#include "driver/precision/switchboard.h"

#include <unordered_map>

namespace ingot::driver {
namespace {

using graph::Precision;

constexpr const char* kFunction = "switchboard";
constexpr const char* kSwitches = "ingot.precisions";

/// Like `with_leeway`, but also gives the position of a node that is in the function itself.
graph::Function with_leeway_by_position(
    graph::Function function,
    const std::function<std::optional<graph::Leeway>(const graph::Node&, size_t position)>& choose) {
  std::unordered_map<graph::Value, size_t> positions;
  for (size_t i = 0; i < function.nodes.size(); ++i) {
    if (is_layer(function.nodes[i])) positions[function.nodes[i].outputs[0]] = i;
  }
  return with_leeway(std::move(function), [&](const graph::Node& node) {
    const auto found = positions.find(node.outputs[0]);
    return choose(node, found == positions.end() ? SIZE_MAX : found->second);
  });
}

}  // namespace

Switchboard::Switchboard(const CompileOptions& options, const CompileEdited& compile,
                         const Calibrator& calibrator)
    : calibrator_(calibrator) {
  machine_.emplace(compile(options, std::bind_front(&Switchboard::add_switches, this)),
                   vm::VirtualMachineOptions{.threads = options.threads});
}

graph::Function Switchboard::add_switches(graph::Function function) {
  // With more rows than this, a product does not wait for its weights.
  constexpr double kFewRows = 16;
  std::vector<tir::Var> switches;
  function = with_leeway_by_position(std::move(function), [&](const graph::Node& node, size_t position) {
    const auto [layer, is_new] = positions_.try_emplace(layer_of(node), layers_.size());
    if (is_new) {
      layers_.push_back(layer->first);
      switches.push_back(tir::Var::size(fmt::format("precision{}", switches.size())));
    }
    graph::Leeway leeway{.calibration = calibrator_.calibration(position)};
    for (const Precision precision : graph::kLowerPrecisions) {
      if (precision != Precision::Int8Weights || calibrator_.most_rows(position).value_or(0) <= kFewRows)
        leeway.options.push_back(
            {precision, tir::equal(switches[layer->second], static_cast<int>(precision))});
    }
    return leeway;
  });
  function.name = kFunction;
  function.parameters.emplace_back(
      graph::ValueInfo{.type = {DType::I64, {std::ssize(switches)}}, .name = kSwitches});
  function.nodes.insert(function.nodes.begin(),
                        {std::make_shared<const graph::BindSizes>(switches), {function.parameters.back()}});
  return function;
}

vm::Outputs Switchboard::run(const Choice& choice, const Sample& sample) {
  std::vector<int64_t> switches;
  for (const Precision precision : choice) switches.push_back(static_cast<int64_t>(precision));
  vm::Inputs inputs = sample.inputs;
  inputs[kSwitches] = Tensor::from({std::ssize(switches)}, switches);
  return machine_->run(inputs, kFunction);
}

std::vector<std::optional<double>> Switchboard::time_layers(Precision precision, const Sample& sample) {
  machine_->set_timing(true);
  run(Choice(layers_.size(), precision), sample);
  const vm::Program& program = machine_->executable().program();
  std::set<std::string> kernels_in_precision;
  for (const vm::KernelPrecision& kernel : program.precisions) {
    if (kernel.precision == name_of(precision)) kernels_in_precision.insert(kernel.name);
  }
  std::vector<double> seconds(layers_.size());
  std::vector<bool> has_precision(layers_.size(), precision == Precision::Float32);
  for (const vm::LaunchTiming& launch : machine_->timings()) {
    const vm::CallSite& site = program.call_sites[launch.call_site];
    const auto layer = positions_.find(
        site.nodes.empty() ? LayerName() : LayerName(site.nodes.front().name, site.nodes.front().op_type));
    if (layer == positions_.end()) continue;
    seconds[layer->second] += launch.seconds;
    if (kernels_in_precision.contains(site.name)) has_precision[layer->second] = true;
  }
  machine_->set_timing(false);
  std::vector<std::optional<double>> times;
  for (size_t i = 0; i < layers_.size(); ++i)
    times.push_back(has_precision[i] ? std::optional(seconds[i]) : std::nullopt);
  return times;
}

Edit Switchboard::fixing(const Choice& choice) const {
  return [this, choice](graph::Function function) {
    return with_leeway_by_position(
        std::move(function), [&](const graph::Node& node, size_t position) -> std::optional<graph::Leeway> {
          const Precision precision = choice[positions_.at(layer_of(node))];
          if (precision == Precision::Float32) return std::nullopt;
          return graph::Leeway{.options = {{precision}}, .calibration = calibrator_.calibration(position)};
        });
  };
}

}  // namespace ingot::driver
