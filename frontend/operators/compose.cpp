#include "frontend/operators/compose.h"

namespace ingot::frontend {
namespace {

/// What an error should call an operand: the user's own name, if it is one of the node's inputs.
std::string operand_name(const Call& call, const Application& application, size_t position) {
  const Value& operand = application.operands[position].tensor;
  for (size_t i = 0; i < call.operands.size(); ++i) {
    if (operand && call.operands[i].tensor == operand) return call.node.inputs[i];
  }
  return fmt::format("operand {} of its {}", position, application.name);
}

/// Adds the names of the attributes that the converter reads to `read_attributes`.
std::vector<Value> run_converter(const Call& call, const Application& application,
                                 std::set<std::string>& read_attributes) {
  const Converter converter = find_converter(application.name);
  INGOT_ASSERT(converter != nullptr, "{} is in no table", application.name);
  OnnxNode node{.name = call.node.name, .op_type = application.name, .outputs = call.node.outputs};
  for (size_t i = 0; i < application.operands.size(); ++i)
    node.inputs.push_back(operand_name(call, application, i));
  const Call inner{.builder = call.builder,
                   .node = node,
                   .opset = application.opset,
                   .operands = application.operands,
                   .attributes = application.attributes};
  std::vector<Value> outputs;
  for (const Datum& output : converter(inner).data) outputs.push_back(output.tensor);
  read_attributes.merge(inner.read_attributes);
  return outputs;
}

}  // namespace

std::vector<Value> convert_as(const Call& call, const Application& application) {
  Application inheriting = application;
  inheriting.attributes.insert(call.attributes.begin(), call.attributes.end());
  std::set<std::string> read;
  std::vector<Value> outputs = run_converter(call, inheriting, read);
  for (const std::string& name : read) {
    if (!application.attributes.contains(name)) call.ignore({name});
  }
  return outputs;
}

Value apply_operator(const Call& call, const Application& application) {
  std::set<std::string> read;
  return run_converter(call, application, read).at(0);
}

std::vector<Datum> leading_inputs(const Call& call, size_t count) {
  std::vector<Datum> inputs;
  for (size_t i = 0; i < count; ++i) inputs.emplace_back(call.optional_input(i));
  return inputs;
}

}  // namespace ingot::frontend
