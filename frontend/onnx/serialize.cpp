#include <onnx/defs/attr_proto_util.h>

#include "frontend/onnx/element_types.h"
#include "frontend/onnx/protos.h"

namespace ingot::frontend {
namespace {

using Locations = std::map<std::string, std::string>;

onnx::TensorProto encode_external(const Tensor& tensor, const std::string& location) {
  onnx::TensorProto proto;
  proto.set_data_type(element_type_of(tensor.dtype()));
  for (const int64_t extent : tensor.shape()) proto.add_dims(extent);
  proto.set_data_location(onnx::TensorProto::EXTERNAL);
  onnx::StringStringEntryProto& entry = *proto.add_external_data();
  entry.set_key("location");
  entry.set_value(location);
  return proto;
}

onnx::ValueInfoProto encode_parameter(const OnnxParameter& parameter) {
  onnx::ValueInfoProto proto;
  proto.set_name(parameter.name);
  if (parameter.type.element_type != 0) *proto.mutable_type() = encode_type(parameter.type);
  return proto;
}

onnx::GraphProto encode_graph(const OnnxGraph& graph, const Locations& external = {}) {
  onnx::GraphProto proto;
  proto.set_name("graph");
  for (const OnnxParameter& input : graph.inputs) *proto.add_input() = encode_parameter(input);
  for (const OnnxParameter& output : graph.outputs) *proto.add_output() = encode_parameter(output);
  for (const auto& [name, stored] : graph.initializers) {
    onnx::TensorProto& tensor = *proto.add_initializer();
    tensor = external.contains(name) ? encode_external(stored(), external.at(name)) : encode_tensor(stored());
    tensor.set_name(name);
  }
  for (const OnnxNode& node : graph.nodes) *proto.add_node() = encode_node(node, node.attributes);
  return proto;
}

struct AttributeEncoder {
  const std::string& name;

  template <typename Value>
  onnx::AttributeProto operator()(const Value& value) const {
    return onnx::MakeAttribute(name, value);
  }
  onnx::AttributeProto operator()(double value) const { return (*this)(static_cast<float>(value)); }
  onnx::AttributeProto operator()(const std::vector<double>& values) const {
    return (*this)(std::vector<float>(values.begin(), values.end()));
  }
  onnx::AttributeProto operator()(const StoredTensor& tensor) const {
    return (*this)(encode_tensor(tensor()));
  }
  onnx::AttributeProto operator()(const std::shared_ptr<const OnnxGraph>& graph) const {
    return (*this)(encode_graph(*graph));
  }
  onnx::AttributeProto operator()(const OnnxType& type) const { return (*this)(encode_type(type)); }
  onnx::AttributeProto operator()(const AttributeReference&) const {
    INGOT_BUG("attribute \"{}\" refers to that of a function", name);
  }
};

}  // namespace

onnx::TypeProto encode_type(const OnnxType& type) {
  onnx::TypeProto proto;
  if (type.element_type == 0) return proto;
  onnx::TypeProto* inner = &proto;
  if (type.is_optional) inner = inner->mutable_optional_type()->mutable_elem_type();
  if (type.is_sequence) inner = inner->mutable_sequence_type()->mutable_elem_type();
  if (type.key_type != 0) {
    inner->mutable_map_type()->set_key_type(type.key_type);
    inner = inner->mutable_map_type()->mutable_value_type();
  }
  inner->mutable_tensor_type()->set_elem_type(type.element_type);
  if (!type.shape || type.key_type != 0) return proto;
  onnx::TensorShapeProto& shape = *inner->mutable_tensor_type()->mutable_shape();
  for (const OnnxType::Dimension& dimension : *type.shape) {
    auto* added = shape.add_dim();
    if (const auto* size = std::get_if<int64_t>(&dimension)) added->set_dim_value(*size);
  }
  return proto;
}

onnx::NodeProto encode_node(const OnnxNode& node, const Attributes& attributes) {
  onnx::NodeProto proto;
  proto.set_name(node.name);
  proto.set_domain(encode_domain(node.domain));
  proto.set_op_type(node.op_type);
  for (const std::string& name : node.inputs) proto.add_input(name);
  for (const std::string& name : node.outputs) proto.add_output(name);
  for (const auto& [name, value] : attributes)
    *proto.add_attribute() = std::visit(AttributeEncoder{name}, value);
  return proto;
}

std::string serialize_model(const OnnxModel& model, const Locations& external) {
  INGOT_ASSERT(model.functions.empty(), "a model with local functions is being written");
  constexpr int kIrVersion = 10;
  onnx::ModelProto proto;
  proto.set_ir_version(kIrVersion);
  for (const auto& [domain, version] : model.opsets) {
    onnx::OperatorSetIdProto& opset = *proto.add_opset_import();
    opset.set_domain(encode_domain(domain));
    opset.set_version(version);
  }
  *proto.mutable_graph() = encode_graph(model.graph, external);
  if (proto.ByteSizeLong() > kLongestMessage) throw Error("the model is too large for one ONNX file");
  return proto.SerializeAsString();
}

}  // namespace ingot::frontend
