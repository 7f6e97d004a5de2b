#include "frontend/import.h"
#include "runtime/text.h"
#include "tools/commands.h"
#include "tools/json.h"
#include "tools/model_file.h"
#include "tools/terminal.h"
#include "vm/container.h"

namespace ingot::tools {
namespace {

using runtime::join;

std::string field(std::string_view label, std::string_view value) {
  return fmt::format("{:<14}{}\n", label, value);
}

/// `type_of` gives the text of a parameter's type.
template <typename Signature, typename TypeOf>
std::string describe_signature(const Signature& signature, const TypeOf& type_of) {
  std::string text;
  for (const auto& input : signature.inputs) text += field("input", input.name + ": " + type_of(input));
  for (const auto& output : signature.outputs) text += field("output", output.name + ": " + type_of(output));
  return text;
}

std::string describe(const vm::Program& program) {
  std::string text = field("format", fmt::format("Ingot artifact, version {}", vm::kFormatVersion));
  text += field("target", program.target);
  text += field("CPU features", program.cpu_features.empty() ? "none" : join(program.cpu_features, " "));
  text += field("kernels", fmt::format("{} (call sites: {}, machine code: {})", program.kernels.size(),
                                       program.call_sites.size(), format_bytes(program.machine_code.size())));
  text += field("constants",
                fmt::format("{} ({})", program.constants.size(), format_bytes(weight_bytes(program))));
  for (const vm::Function& function : program.functions) {
    text +=
        "\n" + field("function", fmt::format("{} (instructions: {})", function.name, function.code.size()));
    text += describe_signature(function.signature, vm::type_name);
  }
  return text;
}

std::string describe(const frontend::ModelSummary& model) {
  const auto name_and_number = [](const auto& entry) {
    return fmt::format("{} {}", entry.first, entry.second);
  };
  std::string text =
      field("format", model.producer.empty() ? "ONNX model" : "ONNX model, from " + model.producer);
  text += field("opsets", join(model.opsets, ", ", name_and_number));
  text += describe_signature(model, [](const auto& parameter) { return parameter.type; });
  text += field("operators", join(model.operators, ", ", name_and_number));
  for (const frontend::MissingOperator& missing : model.missing)
    text += field("unsupported", to_string(missing));
  return text;
}

}  // namespace

void inspect_command(const InspectArguments& arguments) {
  const auto show = [&](const auto& model) { print(arguments.json ? to_json(model) : describe(model)); };
  if (identify_model(arguments.model) == ModelKind::Artifact) {
    show(load(arguments.model).program());
  } else {
    show(frontend::summarize_onnx(arguments.model));
  }
}

}  // namespace ingot::tools
