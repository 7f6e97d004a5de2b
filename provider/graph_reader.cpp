#include "provider/graph_reader.h"

#include <set>

#include "frontend/onnx/storage.h"
#include "provider/values.h"

namespace ingot::provider {
namespace {

using frontend::OnnxGraph;
using frontend::OnnxNode;
using frontend::OnnxType;

OnnxType read_type(Ort::ConstTypeInfo info) {
  OnnxType type;
  switch (info.GetONNXType()) {
    case ONNX_TYPE_OPTIONAL:
      type = read_type(Ort::TypeInfo(info.GetOptionalTypeInfo().GetOptionalElementType()).GetConst());
      type.is_optional = true;
      break;
    case ONNX_TYPE_SEQUENCE:
      type = read_type(Ort::TypeInfo(info.GetSequenceTypeInfo().GetSequenceElementType()).GetConst());
      type.is_sequence = true;
      break;
    case ONNX_TYPE_MAP:
      type = read_type(Ort::TypeInfo(info.GetMapTypeInfo().GetMapValueType()).GetConst());
      type.key_type = info.GetMapTypeInfo().GetMapKeyType();
      type.shape.emplace(1, "");
      break;
    case ONNX_TYPE_TENSOR: {
      const auto tensor = info.GetTensorTypeAndShapeInfo();
      type.element_type = tensor.GetElementType();
      if (!tensor.HasShape()) break;
      const std::vector<const char*> names = tensor.GetSymbolicDimensions();
      type.shape.emplace();
      for (const int64_t size : tensor.GetShape())
        type.shape->push_back(size >= 0 ? OnnxType::Dimension(size) : names.at(type.shape->size()));
      break;
    }
    default: break;
  }
  return type;
}

/// It declares nothing for a value that is omitted or has no type.
OnnxType type_of(Ort::ConstValueInfo value) {
  const OrtTypeInfo* info = nullptr;
  if (value == nullptr || !Ort::Status(Ort::GetApi().GetValueInfoTypeInfo(value, &info)).IsOK()) return {};
  return info == nullptr ? OnnxType() : read_type(Ort::ConstTypeInfo(info));
}

/// Throws an Error if Ingot has no such dtype.
frontend::StoredTensor borrow_initializer(Ort::ConstValueInfo info) {
  type_of(info).dtype();
  return [info, decoded = std::make_shared<std::optional<Tensor>>()] {
    if (!decoded->has_value()) {
      Ort::ConstValue value(nullptr);
      Ort::ThrowOnError(info.GetInitializer(value));
      *decoded = read_constant(value, nullptr);
    }
    return **decoded;
  };
}

template <typename Item>
Item read_one(Ort::ConstOpAttr attribute) {
  Item item{};
  Ort::ThrowOnError(attribute.GetValue(item));
  return item;
}

template <typename Item, typename Kept = Item>
std::vector<Kept> read_list(Ort::ConstOpAttr attribute) {
  std::vector<Item> items;
  Ort::ThrowOnError(attribute.GetValueArray(items));
  return {items.begin(), items.end()};
}

frontend::Attribute read_attribute(Ort::ConstOpAttr attribute) {
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_INT: return read_one<int64_t>(attribute);
    case ORT_OP_ATTR_FLOAT: return double{read_one<float>(attribute)};
    case ORT_OP_ATTR_STRING: return read_one<std::string>(attribute);
    case ORT_OP_ATTR_INTS: return read_list<int64_t>(attribute);
    case ORT_OP_ATTR_FLOATS: return read_list<float, double>(attribute);
    case ORT_OP_ATTR_STRINGS: return read_list<std::string>(attribute);
    case ORT_OP_ATTR_TENSOR: {
      const auto value = std::make_shared<Ort::Value>(nullptr);
      Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(*value));
      return frontend::StoredTensor([tensor = read_constant(value->GetConst(), value)] { return tensor; });
    }
    default: throw Error(R"(attribute "{}" is of a kind that no provider can read)", attribute.GetName());
  }
}

/// All but its attributes. It gets a name that is not among those `taken`.
OnnxNode read_outline(Ort::ConstNode node, std::set<std::string>& taken) {
  OnnxNode outline{.name = node.GetName(),
                   .domain = frontend::decode_domain(node.GetDomain()),
                   .op_type = node.GetOperatorType(),
                   .inputs = names_of(node.GetInputs()),
                   .outputs = names_of(node.GetOutputs())};
  for (const std::string& output : outline.outputs) {
    if (outline.name.empty()) outline.name = output;
  }
  while (!taken.insert(outline.name).second) outline.name += fmt::format("#{}", node.GetId());
  for (const Ort::ConstValueInfo output : node.GetOutputs())
    outline.declared_types.push_back(type_of(output));
  return outline;
}

std::string provider_of(Ort::ConstNode node) {
  const char* name = nullptr;
  Ort::ThrowOnError(Ort::GetApi().Node_GetEpName(node, &name));
  return name == nullptr ? "" : name;
}

OnnxGraph read_body(Ort::ConstGraph body);

/// Throws if the node is not to be had.
frontend::Attributes read_attributes(Ort::ConstNode node) {
  if (const std::string provider = provider_of(node); !provider.empty())
    throw Error(R"({} has node "{}" already)", provider, node.GetName());
  frontend::Attributes attributes;
  for (const Ort::ConstOpAttr attribute : node.GetAttributes()) {
    if (attribute.GetType() != ORT_OP_ATTR_GRAPH) attributes[attribute.GetName()] = read_attribute(attribute);
  }
  for (const auto& [name, body] : node.GetSubgraphs())
    attributes[name] = std::make_shared<const OnnxGraph>(read_body(body));
  return attributes;
}

OnnxGraph read_body(Ort::ConstGraph body) {
  OnnxGraph graph;
  std::set<std::string> constants;
  for (const Ort::ConstValueInfo value : body.GetInitializers()) {
    graph.initializers.emplace_back(value.GetName(), borrow_initializer(value));
    constants.insert(value.GetName());
  }
  for (const Ort::ConstValueInfo value : body.GetInputs()) {
    if (!constants.contains(value.GetName())) graph.inputs.push_back({value.GetName(), type_of(value)});
  }
  for (const Ort::ConstValueInfo value : body.GetOutputs())
    graph.outputs.push_back({value.GetName(), type_of(value)});
  std::set<std::string> names;
  for (const Ort::ConstNode node : body.GetNodes()) {
    graph.nodes.push_back(read_outline(node, names));
    graph.nodes.back().attributes = read_attributes(node);
  }
  return graph;
}

frontend::Opsets read_opsets(Ort::ConstGraph graph) {
  frontend::Opsets opsets;
  for (const auto& [domain, version] : graph.GetOperatorSets())
    opsets[frontend::decode_domain(domain)] = static_cast<int>(version);
  return opsets;
}

}  // namespace

HostGraph::HostGraph(Ort::ConstGraph graph) : model{.opsets = read_opsets(graph)}, nodes(graph.GetNodes()) {
  std::set<std::string> node_names;
  std::set<std::string> declared;
  const auto declare = [&](Ort::ConstValueInfo value) {
    if (value == nullptr || declared.contains(value.GetName())) return;
    if (value.IsConstantInitializer()) {
      model.graph.initializers.emplace_back(value.GetName(), borrow_initializer(value));
    } else {
      model.graph.inputs.push_back({value.GetName(), type_of(value)});
    }
    declared.insert(value.GetName());
  };
  std::set<std::string> produced;
  for (const Ort::ConstNode node : nodes) {
    OnnxNode& read = model.graph.nodes.emplace_back(read_outline(node, node_names));
    try {
      std::ranges::for_each(node.GetInputs(), declare);
      std::ranges::for_each(node.GetImplicitInputs(), declare);
      read.attributes = read_attributes(node);
    } catch (const std::exception& error) {
      unavailable.emplace(model.graph.nodes.size() - 1, error.what());
      // What its bodies capture must still come before it.
      for (const std::string& name : names_of(node.GetImplicitInputs())) read.inputs.push_back(name);
    }
    declared.insert(read.outputs.begin(), read.outputs.end());
    produced.insert(read.outputs.begin(), read.outputs.end());
  }
  for (const Ort::ConstValueInfo value : graph.GetOutputs()) {
    if (produced.contains(value.GetName())) model.graph.outputs.push_back({value.GetName(), type_of(value)});
  }
}

bool is_body_of_candidate(Ort::ConstGraph graph) {
  const Ort::ConstNode parent = graph.GetParentNode();
  if (parent == nullptr) return false;
  std::set<std::string> names;
  OnnxNode node = read_outline(parent, names);
  try {
    node.attributes = read_attributes(parent);
  } catch (const std::exception&) {
    return false;  // The graph around it will say why.
  }
  return driver::reason_to_leave(node, read_opsets(graph)).empty();
}

std::vector<std::string> names_of(const std::vector<Ort::ConstValueInfo>& values) {
  std::vector<std::string> names;
  for (const Ort::ConstValueInfo value : values) names.push_back(value == nullptr ? "" : value.GetName());
  return names;
}

}  // namespace ingot::provider
