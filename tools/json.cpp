#include "tools/json.h"

#include <nlohmann/json.hpp>

#include "frontend/import.h"
#include "vm/container.h"

namespace ingot::tools {
namespace {

using Json = nlohmann::ordered_json;

/// Names in a model need not be valid UTF-8.
std::string dump(const Json& object) {
  return object.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <typename Item>
Json describe(const std::vector<Item>& items);

Json describe(const vm::OnnxNode& node) { return node.name; }

Json describe(const vm::KernelProfile& kernel) {
  return {{"name", kernel.site.name},
          {"op_type", operator_of(kernel.site)},
          {"onnx_nodes", describe(kernel.site.nodes)},
          {"shapes", kernel.site.shapes},
          {"calls", kernel.calls},
          {"total_ms", kernel.total_ms}};
}

Json describe(const vm::OperatorProfile& group) {
  return {{"op_type", group.op_type}, {"calls", group.calls}, {"total_ms", group.total_ms}};
}

Json describe(const vm::Dimension& dimension) {
  return std::visit([](const auto& value) { return Json(value); }, dimension);
}

Json describe(const vm::Parameter& parameter) {
  return {{"name", parameter.name},
          {"type", type_name(parameter)},
          {"dtype", name_of(parameter.dtype)},
          {"shape", describe(parameter.shape)}};
}

Json describe(const vm::Function& function) {
  return {{"name", function.name},
          {"inputs", describe(function.signature.inputs)},
          {"outputs", describe(function.signature.outputs)},
          {"instructions", function.code.size()}};
}

Json describe(const frontend::ModelSummary::Parameter& parameter) {
  return {{"name", parameter.name}, {"type", parameter.type}};
}

Json describe(const frontend::MissingOperator& missing) {
  return {{"op_type", missing.name},
          {"opset", missing.opset},
          {"nodes", missing.node_count},
          {"first_node", missing.first_node}};
}

template <typename Item>
Json describe(const std::vector<Item>& items) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(describe(item));
  return array;
}

}  // namespace

std::string to_json(const vm::Latency& latency, const Session& session) {
  Json inputs = Json::object();
  for (const auto& [name, tensor] : session.inputs) inputs[name] = tensor.type_name();
  Json result({{"median_ms", latency.median_ms},
               {"min_ms", latency.min_ms},
               {"p90_ms", latency.p90_ms},
               {"runs", latency.runs},
               {"load_ms", session.load_ms},
               {"threads", session.machine.threads()},
               {"inputs", inputs}});
  if (latency.device_median_ms) result["device_median_ms"] = *latency.device_median_ms;
  return dump(result);
}

std::string to_json(const vm::Profile& profile) {
  return dump({{"total_ms", profile.total_ms},
               {"runs", profile.runs},
               {"threads", profile.threads},
               {"kernels", describe(profile.kernels)},
               {"operators", describe(group_by_operator(profile))}});
}

std::string to_json(const vm::Program& program) {
  const vm::Signature& first = program.functions.front().signature;
  return dump({{"format", "ingot"},
               {"format_version", vm::kFormatVersion},
               {"target", program.target},
               {"cpu_features", program.cpu_features},
               {"inputs", describe(first.inputs)},
               {"outputs", describe(first.outputs)},
               {"functions", describe(program.functions)},
               {"kernels", program.kernels.size()},
               {"call_sites", program.call_sites.size()},
               {"code_bytes", program.machine_code.size()},
               {"constants", program.constants.size()},
               {"weight_bytes", weight_bytes(program)}});
}

std::string to_json(const frontend::ModelSummary& model) {
  return dump({{"format", "onnx"},
               {"producer", model.producer},
               {"opsets", model.opsets},
               {"inputs", describe(model.inputs)},
               {"outputs", describe(model.outputs)},
               {"operators", model.operators},
               {"unsupported", describe(model.missing)}});
}

}  // namespace ingot::tools
