// The JSON of inspections, benchmarks and checks. Together here, since the library is slow to compile.

#include "driver/report/json.h"

#include "driver/check.h"
#include "driver/report/inspection.h"
#include "driver/report/memory_plan.h"
#include "vm/artifact/container.h"

namespace ingot::driver {
namespace {

Json describe_parameter(const vm::Parameter& parameter) {
  const auto describe_dimension = [](const vm::Dimension& dimension) {
    return std::visit([](const auto& value) { return Json(value); }, dimension);
  };
  return {{"name", parameter.name},
          {"type", type_name(parameter)},
          {"dtype", name_of(parameter.dtype)},
          {"shape", array_of(parameter.shape, describe_dimension)}};
}

Json describe_block(const MemoryPlan::Block& block) {
  return {{"slot", or_null(block.slot)},    {"offset", block.offset},
          {"bytes", or_null(block.bytes)},  {"first_instruction", block.first},
          {"last_instruction", block.last}, {"made_by", block.owner}};
}

Json describe_function(const vm::Program& program, const vm::Function& function) {
  const MemoryPlan plan = find_memory_plan(program, function);
  return {{"name", function.name},
          {"inputs", array_of(function.signature.inputs, describe_parameter)},
          {"outputs", array_of(function.signature.outputs, describe_parameter)},
          {"instructions", function.code.size()},
          {"arena_bytes", plan.arena_bytes},
          {"slots", plan.slots},
          {"blocks", array_of(plan.blocks, describe_block)}};
}

Json describe_variant(const vm::Program& program) {
  return {{"target", program.target}, {"cpu_features", program.cpu_features}};
}

Json describe_node(const vm::OnnxNode& node) { return {{"name", node.name}, {"op_type", node.op_type}}; }

Json describe_account(const NodeAccount& account) {
  Json object = describe_node(account.node);
  object["fate"] = account.fate;
  object["detail"] = account.detail;
  object["precisions"] = account.precisions;
  return object;
}

Json describe_declared(const frontend::ModelSummary::Parameter& parameter) {
  return {{"name", parameter.name}, {"type", parameter.type}};
}

Json describe_missing(const frontend::MissingOperator& missing) {
  return {{"op_type", missing.name},
          {"opset", missing.opset},
          {"nodes", missing.node_count},
          {"first_node", missing.first_node}};
}

Json describe_verdict(const frontend::NodeVerdict& verdict) {
  return {{"node", verdict.node.name},
          {"op_type", verdict.qualified_type},
          {"opset", verdict.node.opset},
          {"outermost", verdict.outermost},
          {"reason", verdict.reason}};
}

Json describe_tuned(const tir::KernelSummary& summary) {
  return {
      {"kernel", summary.kernel},           {"name", summary.name},     {"target", summary.machine.target},
      {"threads", summary.machine.threads}, {"trials", summary.trials}, {"failures", summary.failures},
      {"default_ms", summary.default_ms},   {"gain", summary.gain},     {"knobs", summary.knobs}};
}

Json describe_finding(const Finding& finding) {
  constexpr const char* kKinds[] = {"differs_from_plain", "differs_from_reference", "gives_nan"};
  const Difference& difference = finding.difference;
  Json object = {{"kind", kKinds[static_cast<size_t>(finding.kind)]},
                 {"node", finding.node.name},
                 {"op_type", finding.node.op_type},
                 {"suspects", array_of(finding.suspects, describe_node)},
                 {"kernels", finding.kernels},
                 {"tensor", finding.tensor},
                 {"type", difference.actual_type},
                 {"iteration", finding.iteration},
                 {"count", difference.count},
                 {"index", difference.index}};
  if (finding.kind == Finding::Kind::GivesNaN) return object;
  object["expected_type"] = difference.expected_type;
  object["actual"] = difference.actual;
  object["expected"] = difference.expected;
  if (difference.strings) std::tie(object["actual"], object["expected"]) = *difference.strings;
  object["error"] = difference.error;
  return object;
}

Json describe_budget(const vm::ErrorBudget& budget) {
  if (budget.max_error == 0) return nullptr;
  const auto describe_layer = [](const vm::LayerPrecision& layer) {
    return Json{{"name", layer.node.name},
                {"op_type", layer.node.op_type},
                {"precision", layer.precision},
                {"error_share", layer.error_share},
                {"saved_ms", layer.saved_ms}};
  };
  return {{"max_error", budget.max_error},
          {"measured_error", budget.measured_error},
          {"search_samples", budget.search_samples},
          {"held_out_samples", budget.held_out_samples},
          {"float32_ms", budget.float32_ms},
          {"ms", budget.ms},
          {"layers", array_of(budget.layers, describe_layer)}};
}

}  // namespace

std::string to_json(const vm::Executable& executable) {
  const vm::Program& program = executable.program();
  const vm::Signature& first = program.functions.front().signature;
  Json schedules = Json::object();
  for (const vm::KernelSchedule& kernel : program.schedules) schedules[kernel.name] = kernel.lines;
  Json precisions = Json::object();
  for (const vm::KernelPrecision& kernel : program.precisions) precisions[kernel.name] = kernel.precision;
  return dump(
      {{"format", "ingot"},
       {"format_version", program.format_version.value_or(vm::kFormatVersion)},
       {"target", program.target},
       {"cpu_features", program.cpu_features},
       {"variants", array_of(executable.variants(), describe_variant)},
       {"inputs", array_of(first.inputs, describe_parameter)},
       {"outputs", array_of(first.outputs, describe_parameter)},
       {"kernels", program.kernels.size()},
       {"call_sites", program.call_sites.size()},
       {"schedules", schedules},
       {"precisions", precisions},
       {"budget", describe_budget(program.budget)},
       {"host_functions", host_function_names(program)},
       {"code_bytes", program.machine_code.size()},
       {"constants", program.constants.size()},
       {"weight_bytes", weight_bytes(program)},
       {"functions", array_of(program.functions, std::bind_front(describe_function, std::cref(program)))},
       {"onnx_nodes", array_of(account_for_nodes(program), describe_account)}});
}

std::string to_json(const OnnxReport& report) {
  const auto& [model, support] = report;
  return dump({{"format", "onnx"},
               {"producer", model.producer},
               {"opsets", model.opsets},
               {"inputs", array_of(model.inputs, describe_declared)},
               {"outputs", array_of(model.outputs, describe_declared)},
               {"operators", model.operators},
               {"unsupported", array_of(model.missing, describe_missing)},
               {"imports", support.is_complete()},
               {"faults", support.faults},
               {"refused", array_of(support.refused, describe_verdict)},
               {"unchecked", array_of(support.unchecked, describe_verdict)}});
}

std::string to_json(const std::vector<tir::KernelSummary>& database) {
  return dump({{"format", "database"}, {"kernels", array_of(database, describe_tuned)}});
}

std::string to_json(const vm::Latency& latency, const vm::VirtualMachine& machine, const vm::Inputs& inputs,
                    double load_ms) {
  Json types = Json::object();
  for (const auto& [name, tensor] : inputs) types[name] = tensor.type_name();
  Json result({{"median_ms", latency.median_ms},
               {"min_ms", latency.min_ms},
               {"p90_ms", latency.p90_ms},
               {"runs", latency.runs},
               {"load_ms", load_ms},
               {"threads", machine.threads()},
               {"inputs", types}});
  if (latency.device_median_ms) result["device_median_ms"] = *latency.device_median_ms;
  return dump(result);
}

std::string to_json(const CheckReport& report) {
  return dump({{"passed", report.passed()},
               {"findings", array_of(report.findings, describe_finding)},
               {"tensors", report.tensors},
               {"references", report.references},
               {"largest_error", report.largest_error},
               {"worst_tensor", report.worst_tensor},
               {"tolerance", report.tolerance}});
}

}  // namespace ingot::driver
