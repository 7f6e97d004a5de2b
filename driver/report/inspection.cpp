#include "driver/report/inspection.h"

#include <algorithm>

#include "driver/report/budget.h"
#include "driver/report/memory_plan.h"
#include "runtime/core/text.h"
#include "runtime/io/foreign_file.h"
#include "runtime/io/mapped_file.h"
#include "runtime/io/table.h"
#include "vm/artifact/container.h"
#include "vm/profile_report.h"

namespace ingot::driver {
namespace {

using runtime::format_bytes;
using runtime::join;

std::string field(std::string_view label, const std::string& value) {
  return fmt::format("{:<14}{}\n", label, runtime::printable(value));
}

/// `type_of` gives the text of a parameter's type.
template <typename Signature, typename TypeOf>
std::string describe_signature(const Signature& signature, const TypeOf& type_of) {
  std::string text;
  for (const auto& input : signature.inputs) text += field("input", input.name + ": " + type_of(input));
  for (const auto& output : signature.outputs) text += field("output", output.name + ": " + type_of(output));
  return text;
}

template <typename Map>
std::string list_counts(const Map& counts) {
  return join(counts, ", ",
              [](const auto& entry) { return fmt::format("{} {}", entry.first, entry.second); });
}

std::string count_nodes(const vm::Program& program) {
  const std::vector<NodeAccount> accounts = account_for_nodes(program);
  std::map<std::string, size_t> counts;
  for (const NodeAccount& account : accounts) ++counts[account.fate];
  return accounts.empty() ? "none" : fmt::format("{} ({})", accounts.size(), list_counts(counts));
}

/// How many kernels each schedule has a part in, and each refusal.
std::string describe_schedules(const vm::Program& program) {
  std::map<std::string, size_t> counts;
  std::string refusals;
  for (const vm::KernelSchedule& kernel : program.schedules) {
    std::set<std::string> words;
    for (const std::string& line : kernel.lines) {
      words.insert(vm::KernelSchedule::word_of(line));
      if (vm::KernelSchedule::is_refusal(line)) refusals += field("", kernel.name + ": " + line);
    }
    for (const std::string& word : words) ++counts[word];
  }
  return counts.empty() ? "" : field("schedules", list_counts(counts)) + refusals;
}

/// How many kernels compute in each precision.
std::string describe_precisions(const vm::Program& program) {
  std::map<std::string, size_t> counts;
  for (const vm::KernelPrecision& kernel : program.precisions) ++counts[kernel.precision];
  return (counts.empty() ? "" : field("precision", list_counts(counts))) +
         (program.budget.max_error == 0 ? "" : field("budget", summarize(program.budget)));
}

OnnxReport report_on(const std::string& path) {
  OnnxReport report{frontend::summarize_onnx(path), frontend::query_support(frontend::load_model(path))};
  std::vector<frontend::MissingOperator>& missing = report.summary.missing;
  const auto lacking = std::ssize(missing);
  for (const frontend::NodeVerdict& verdict : report.support.refused) {
    const auto found = std::ranges::find(missing, verdict.qualified_type, &frontend::MissingOperator::name);
    if (found == missing.end()) {
      missing.push_back({verdict.qualified_type, verdict.node.opset, 1, verdict.node.name});
    } else if (found - missing.begin() >= lacking) {
      ++found->node_count;
    }
  }
  return report;
}

std::string list_verdicts(std::string_view label, const std::vector<frontend::NodeVerdict>& verdicts) {
  std::string text;
  for (const frontend::NodeVerdict& verdict : verdicts)
    text += field(label, to_string(verdict.node) + ": " + verdict.reason);
  return text;
}

}  // namespace

ModelKind identify_model(const std::string& path) {
  const runtime::MappedFile file(path);
  if (vm::is_artifact(file.bytes())) return ModelKind::Artifact;
  // ONNX has no magic number, but writers start with the tag of the field ir_version. A file that only has
  // the right name goes to its reader too, which can say more about what is wrong with it.
  if (file.text().starts_with('\x08') || path.ends_with(".onnx")) return ModelKind::Onnx;
  const std::optional<std::string> kind = runtime::describe_foreign_file(file.text());
  throw Error("\"{}\" is neither an Ingot artifact nor an ONNX model{}", path, kind ? ": " + *kind : "");
}

Inspection inspect_file(const std::string& path, size_t width, const tir::Warn& warn) {
  if (const runtime::MappedFile file(path); file.size() > 0 && tir::is_database(file.text())) {
    const std::vector<tir::KernelSummary> database = tir::summarize(tir::read_database(path, warn));
    return {to_string(database, width), to_json(database)};
  }
  const auto inspect = [](const auto& model) { return Inspection{describe(model), to_json(model)}; };
  return identify_model(path) == ModelKind::Artifact ? inspect(vm::load(path, {.mapped = true}))
                                                     : inspect(report_on(path));
}

std::string describe(const vm::Executable& executable) {
  const vm::Program& program = executable.program();
  std::string text = field("format", fmt::format("Ingot artifact, version {}",
                                                 program.format_version.value_or(vm::kFormatVersion)));
  if (executable.variants().size() > 1)
    text += field("variants", join(executable.variants(), ", ", &vm::Program::target));
  text += field("target", program.target);
  text += field("CPU features", program.cpu_features.empty() ? "none" : join(program.cpu_features, " "));
  text += field("kernels", fmt::format("{} (call sites: {}, machine code: {})", program.kernels.size(),
                                       program.call_sites.size(), format_bytes(program.machine_code.size())));
  text += describe_schedules(program) + describe_precisions(program);
  if (!program.host_functions.empty()) text += field("host calls", join(host_function_names(program), ", "));
  text += field("constants",
                fmt::format("{} ({})", program.constants.size(), format_bytes(weight_bytes(program))));
  text += field("ONNX nodes", count_nodes(program));
  for (const vm::Function& function : program.functions) {
    const MemoryPlan plan = find_memory_plan(program, function);
    text +=
        "\n" + field("function", fmt::format("{} (instructions: {})", function.name, function.code.size()));
    text += describe_signature(function.signature, vm::type_name);
    text += field("memory", fmt::format("arena {} (blocks: {}, slots that grow to fit: {})",
                                        format_bytes(plan.arena_bytes), plan.blocks.size(), plan.slots));
  }
  return text;
}

std::string describe(const OnnxReport& report) {
  const auto& [model, support] = report;
  std::string text =
      field("format", model.producer.empty() ? "ONNX model" : "ONNX model, from " + model.producer);
  text += field("opsets", list_counts(model.opsets));
  text += describe_signature(model, [](const auto& parameter) { return parameter.type; });
  text += field("operators", list_counts(model.operators));
  for (const frontend::MissingOperator& missing : model.missing)
    text += field("unsupported", to_string(missing));
  for (const std::string& fault : support.faults) text += field("fault", fault);
  text += list_verdicts("refused", support.refused) + list_verdicts("unchecked", support.unchecked);
  return text + field("imports", support.is_complete() ? "yes" : "no");
}

std::set<std::string> host_function_names(const vm::Program& program) {
  std::set<std::string> names;
  for (const vm::HostFunctionUse& use : program.host_functions) names.insert(use.name);
  return names;
}

std::vector<NodeAccount> account_for_nodes(const vm::Program& program) {
  std::vector<NodeAccount> accounts;
  std::map<std::pair<std::string, std::string>, size_t> positions;
  std::map<std::string, std::string> precisions;
  for (const vm::KernelPrecision& kernel : program.precisions) precisions[kernel.name] = kernel.precision;
  for (const vm::CallSite& site : program.call_sites) {
    if (site.phase > 0) continue;
    for (const vm::OnnxNode& node : site.nodes) {
      const auto [position, is_new] = positions.try_emplace({node.name, node.op_type}, accounts.size());
      if (is_new) accounts.push_back({node, site.calls_host() ? "host" : "kernel"});
      NodeAccount& account = accounts[position->second];
      account.detail += is_new ? site.name : ", " + site.name;
      if (precisions.contains(site.name)) account.precisions.insert(precisions.at(site.name));
    }
  }
  for (const vm::AbsentNode& absent : program.absent_nodes)
    accounts.push_back({absent.node, std::string(name_of(absent.fate)), absent.reason});
  return accounts;
}

std::string node_table(const vm::Program& program, size_t width) {
  std::vector<runtime::Row> rows;
  for (const NodeAccount& account : account_for_nodes(program))
    rows.push_back({account.node.name, account.node.op_type, account.fate, join(account.precisions, ", "),
                    account.detail});
  return runtime::format_table(
      {{"ONNX node", runtime::Column::Path}, {"operator"}, {"fate"}, {"precision"}, {"detail"}}, rows, width);
}

}  // namespace ingot::driver
