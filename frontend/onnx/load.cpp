#include <algorithm>
#include <limits>
#include <unordered_map>
#include <unordered_set>

#include "frontend/limits.h"
#include "frontend/onnx/protos.h"
#include "runtime/io/mapped_file.h"

namespace ingot::frontend {
namespace {

OnnxParameter decode_parameter(const onnx::ValueInfoProto& proto) {
  try {
    return {proto.name(), decode_type(proto.type())};
  } catch (const Error& error) {
    throw Error(R"(the type of "{}": {})", proto.name(), error.what());
  }
}

/// All the calls of a function share one copy of each tensor in its body.
template <typename Proto>
StoredTensor stored(const Proto& proto, const Source& source) {
  return [&proto, source, decoded = std::make_shared<std::optional<Tensor>>()] {
    if (!decoded->has_value()) *decoded = decode_tensor(proto, source);
    return **decoded;
  };
}

OnnxNode decode_node(const onnx::NodeProto& proto, const Source& source) {
  OnnxNode node{.name = proto.name(),
                .domain = decode_domain(proto.domain()),
                .op_type = proto.op_type(),
                .overload = proto.overload(),
                .inputs = {proto.input().begin(), proto.input().end()},
                .outputs = {proto.output().begin(), proto.output().end()}};
  for (const std::string& output : node.outputs) {
    if (node.name.empty()) node.name = output;
  }
  for (const onnx::AttributeProto& attribute : proto.attribute()) {
    node.attributes[attribute.name()] = decode_attribute(attribute, source);
  }
  return node;
}

void note_declared_types(const onnx::GraphProto& proto, std::vector<OnnxNode>& nodes) {
  std::unordered_map<std::string_view, const onnx::TypeProto*> types;
  for (const auto* values : {&proto.value_info(), &proto.output()}) {
    for (const onnx::ValueInfoProto& value : *values) types.emplace(value.name(), &value.type());
  }
  for (OnnxNode& node : nodes) {
    for (const std::string& name : node.outputs) {
      try {
        node.declared_types.push_back(types.contains(name) ? decode_type(*types.at(name)) : OnnxType());
      } catch (const Error&) {
        node.declared_types
            .emplace_back();  // A hint that is past our limits is no fault of the model's nodes.
      }
    }
  }
}

OnnxGraph decode_graph(const onnx::GraphProto& proto, const Source& source) {
  OnnxGraph graph{.inputs = decode_inputs(proto), .outputs = decode_outputs(proto)};
  for (const auto& tensor : proto.initializer()) {
    graph.initializers.emplace_back(tensor.name(), stored(tensor, source));
  }
  for (const auto& tensor : proto.sparse_initializer()) {
    graph.initializers.emplace_back(tensor.values().name(), stored(tensor, source));
  }
  for (const auto& node : proto.node()) graph.nodes.push_back(decode_node(node, source));
  note_declared_types(proto, graph.nodes);
  sort_nodes(graph);
  return graph;
}

template <typename Imports>
Opsets decode_opsets(const Imports& imports) {
  Opsets opsets;
  for (const auto& entry : imports) {
    opsets[decode_domain(entry.domain())] =
        static_cast<int>(std::clamp<int64_t>(entry.version(), 0, std::numeric_limits<int>::max()));
  }
  return opsets;
}

OnnxModel decode_model(std::span<const std::byte> bytes, const std::string* path) {
  const std::shared_ptr<const onnx::ModelProto> proto = parse_model(bytes, path);
  const Source source = path != nullptr ? file_source(*path, proto) : Source{proto};
  OnnxModel model{.producer = proto->producer_name(),
                  .opsets = decode_opsets(proto->opset_import()),
                  .graph = decode_graph(proto->graph(), source)};
  if (!proto->producer_version().empty()) model.producer += " " + proto->producer_version();
  if (model.opsets.empty()) model.opsets[kDefaultDomain] = 1;
  for (const onnx::FunctionProto& function : proto->functions()) {
    const OnnxNode call{.domain = decode_domain(function.domain()), .op_type = function.name()};
    model.functions[{call.qualified_type(), function.overload()}] = decode_function(function, source);
  }
  return model;
}

void list_references(const OnnxGraph& graph, std::vector<std::string>& names) {
  for (const OnnxNode& node : graph.nodes) {
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* reference = std::get_if<AttributeReference>(&attribute))
        names.push_back(reference->name);
    }
    for (const OnnxGraph* subgraph : subgraphs_of(node)) list_references(*subgraph, names);
  }
}

}  // namespace

OnnxType decode_type(const onnx::TypeProto& proto) {
  OnnxType type;
  const onnx::TypeProto* inner = &proto;
  type.is_optional = inner->has_optional_type();
  if (type.is_optional) inner = &inner->optional_type().elem_type();
  type.is_sequence = inner->has_sequence_type();
  if (type.is_sequence) inner = &inner->sequence_type().elem_type();
  if (inner->has_map_type()) {
    type.key_type = inner->map_type().key_type();
    type.element_type = inner->map_type().value_type().tensor_type().elem_type();
    type.shape.emplace(1, "");  // As many as it has entries.
    return type;
  }
  type.element_type = inner->tensor_type().elem_type();
  if (!inner->tensor_type().has_shape()) return type;

  check_rank(inner->tensor_type().shape().dim_size());
  type.shape.emplace();
  for (const auto& dimension : inner->tensor_type().shape().dim()) {
    // Exporters also write -1 and "?" for a size that they do not know.
    if (dimension.has_dim_value() && dimension.dim_value() >= 0) {
      type.shape->emplace_back(dimension.dim_value());
    } else {
      type.shape->emplace_back(dimension.dim_param() == "?" ? "" : dimension.dim_param());
    }
  }
  return type;
}

std::vector<OnnxParameter> decode_inputs(const onnx::GraphProto& proto) {
  std::unordered_set<std::string_view> constants;
  for (const auto& tensor : proto.initializer()) constants.insert(tensor.name());
  for (const auto& tensor : proto.sparse_initializer()) constants.insert(tensor.values().name());
  std::vector<OnnxParameter> inputs;
  for (const auto& input : proto.input()) {
    if (!constants.contains(input.name())) inputs.push_back(decode_parameter(input));
  }
  return inputs;
}

std::vector<OnnxParameter> decode_outputs(const onnx::GraphProto& proto) {
  std::vector<OnnxParameter> outputs;
  for (const auto& output : proto.output()) outputs.push_back(decode_parameter(output));
  return outputs;
}

Attribute decode_attribute(const onnx::AttributeProto& proto, const Source& source) {
  using Proto = onnx::AttributeProto;
  if (!proto.ref_attr_name().empty()) return AttributeReference{proto.ref_attr_name()};
  switch (proto.type()) {
    case Proto::INT: return proto.i();
    case Proto::FLOAT: return double{proto.f()};
    case Proto::STRING: return proto.s();
    case Proto::INTS: return std::vector<int64_t>(proto.ints().begin(), proto.ints().end());
    case Proto::FLOATS: return std::vector<double>(proto.floats().begin(), proto.floats().end());
    case Proto::STRINGS: return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
    case Proto::TENSOR: return stored(proto.t(), source);
    case Proto::SPARSE_TENSOR: return stored(proto.sparse_tensor(), source);
    case Proto::GRAPH: return std::make_shared<const OnnxGraph>(decode_graph(proto.g(), source));
    case Proto::TYPE_PROTO: return decode_type(proto.tp());
    // No operator of ours takes the other kinds. One that reads this is told that its kind is wrong.
    default: return OnnxType{};
  }
}

OnnxFunction decode_function(const onnx::FunctionProto& proto, const Source& source) {
  OnnxFunction function{.opsets = decode_opsets(proto.opset_import())};
  for (const std::string& name : proto.input()) function.body.inputs.push_back({name});
  for (const std::string& name : proto.output()) function.body.outputs.push_back({name});
  for (const auto& node : proto.node()) function.body.nodes.push_back(decode_node(node, source));
  for (const auto& attribute : proto.attribute_proto()) {
    function.defaults[attribute.name()] = decode_attribute(attribute, source);
    function.attribute_names.push_back(attribute.name());
  }
  for (const std::string& name : proto.attribute()) function.attribute_names.push_back(name);
  list_references(function.body, function.attribute_names);
  sort_nodes(function.body);
  return function;
}

OnnxModel load_model(const std::string& path) {
  return decode_model(runtime::MappedFile(path).bytes(), &path);
}

OnnxModel load_model(std::span<const std::byte> bytes) { return decode_model(bytes, nullptr); }

}  // namespace ingot::frontend
