#include "frontend/onnx/schemas.h"

#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include <algorithm>

#include "frontend/onnx/protos.h"

namespace ingot::frontend {
namespace {

const onnx::OpSchema* find_schema(const OnnxNode& node, int opset) {
  return onnx::OpSchemaRegistry::Schema(node.op_type, opset, encode_domain(node.domain));
}

/// Numbers and strings are all that shape the bodies and the types that we ask for.
onnx::NodeProto encode_outline(const OnnxNode& node, Attributes attributes) {
  std::erase_if(attributes, [](const auto& entry) {
    const Attribute& value = entry.second;
    return !std::holds_alternative<int64_t>(value) && !std::holds_alternative<double>(value) &&
           !std::holds_alternative<std::string>(value) &&
           !std::holds_alternative<std::vector<int64_t>>(value);
  });
  return encode_node({.op_type = node.op_type, .inputs = node.inputs, .outputs = node.outputs}, attributes);
}

/// A body may be written for a later opset than its operator, whose meaning it still gives.
int body_version(const std::vector<int>& versions, int opset) { return std::max(opset, versions.front()); }

onnx::FunctionProto build_body(const onnx::OpSchema& schema, const onnx::NodeProto& node, int opset,
                               const std::vector<OnnxType>& input_types) {
  if (schema.HasFunction()) return *schema.GetFunction(body_version(schema.function_opset_versions(), opset));
  std::vector<onnx::TypeProto> types;
  for (const OnnxType& type : input_types) types.push_back(encode_type(type));
  onnx::FunctionProto body;
  if (!schema.BuildContextDependentFunction(
          onnx::FunctionBodyBuildContextImpl(node, types), body,
          body_version(schema.context_dependent_function_opset_versions(), opset))) {
    throw Error("the standard does not define it for these attributes and inputs");
  }
  return body;
}

/// Throws whatever ONNX does for a node that is not valid.
std::vector<OnnxType> run_inference(const onnx::OpSchema& schema, onnx::NodeProto proto,
                                    const std::vector<KnownOperand>& operands) {
  // Only shapes, axes and the like can decide a type.
  constexpr int64_t kMostElements = 1024;
  std::vector<onnx::TypeProto> types(operands.size());
  std::vector<onnx::TensorProto> tensors(operands.size());
  std::unordered_map<std::string, onnx::TypeProto*> types_by_name;
  std::unordered_map<std::string, const onnx::TensorProto*> tensors_by_name;
  for (size_t i = 0; i < operands.size(); ++i) {
    const std::string& name = proto.input(static_cast<int>(i));
    const auto& [type, data] = operands[i];
    if (name.empty()) continue;
    if (!type.shape) return {};
    types_by_name[name] = &(types[i] = encode_type(type));
    if (data && data->size() <= kMostElements) tensors_by_name[name] = &(tensors[i] = encode_tensor(*data));
  }
  schema.Verify(proto);
  const onnx::ShapeInferenceOptions options;
  onnx::shape_inference::InferenceContextImpl context(proto, types_by_name, tensors_by_name, {}, options);
  schema.GetTypeAndShapeInferenceFunction()(context);
  std::vector<OnnxType> outputs;
  for (size_t i = 0; i < context.getNumOutputs(); ++i)
    outputs.push_back(decode_type(*context.getOutputType(i)));
  return outputs;
}

}  // namespace

std::vector<OnnxType> infer_output_types(const OnnxNode& node, int opset, Attributes attributes,
                                         const std::vector<KnownOperand>& operands) {
  const onnx::OpSchema* schema = find_schema(node, opset);
  if (schema == nullptr) return {};
  std::erase_if(attributes, [&](const auto& entry) { return !schema->attributes().contains(entry.first); });
  try {
    return run_inference(*schema, encode_outline(node, attributes), operands);
  } catch (const std::exception&) {
    return {};  // The node is refused already, and for a reason of our own.
  }
}

bool has_standard_function(const OnnxNode& node, int opset) {
  const onnx::OpSchema* schema = find_schema(node, opset);
  return schema != nullptr && (schema->HasFunction() || schema->HasContextDependentFunction());
}

OnnxFunction standard_function(const OnnxNode& node, int opset, const Attributes& attributes,
                               const std::vector<OnnxType>& input_types) {
  const onnx::OpSchema& schema = *find_schema(node, opset);
  const auto body = std::make_shared<onnx::FunctionProto>();
  try {
    const onnx::NodeProto proto = encode_outline(node, attributes);
    schema.Verify(proto);
    *body = build_body(schema, proto, opset, input_types);
  } catch (const std::runtime_error& refusal) {
    throw Error(std::string(refusal.what()));
  }
  OnnxFunction function = decode_function(*body, Source{body});
  for (const auto& [name, attribute] : schema.attributes()) {
    function.attribute_names.push_back(name);
    if (attribute.default_value.has_type()) {
      function.defaults[name] = decode_attribute(attribute.default_value, {});
    }
  }
  return function;
}

std::map<std::string, std::vector<int>> standard_operators() {
  std::map<std::string, std::vector<int>> versions;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas_with_history()) {
    if (schema.domain().empty()) versions[schema.Name()].push_back(schema.since_version());
  }
  for (auto& [name, list] : versions) std::ranges::sort(list);
  return versions;
}

}  // namespace ingot::frontend
