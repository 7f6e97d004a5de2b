#include "frontend/session_declaration.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <set>
#include <utility>

#include "frontend/onnx/protos.h"
#include "runtime/io/mapped_file.h"

namespace ingot::frontend {
namespace {

using google::protobuf::internal::WireFormatLite;
using ValueInfos = google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>;

/// Before this version, every initializer had to be listed as an input, so that meant nothing.
constexpr int64_t kFirstVersionWithDefaults = 4;

struct Field {
  int number = 0;
  int64_t integer = 0;
  std::span<const std::byte> message;
};

/// Stops at anything malformed, which the parse of the whole model reports.
std::vector<Field> fields_of(std::span<const std::byte> message) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(message.data()),
                                                static_cast<int>(std::min(message.size(), kLongestMessage)));
  std::vector<Field> fields;
  while (const uint32_t tag = stream.ReadTag()) {
    Field field{WireFormatLite::GetTagFieldNumber(tag)};
    const WireFormatLite::WireType type = WireFormatLite::GetTagWireType(tag);
    if (type == WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      int length = 0;
      if (!stream.ReadVarintSizeAsInt(&length) || !stream.Skip(length)) break;
      field.message = message.subspan(stream.CurrentPosition() - length, length);
    } else if (type == WireFormatLite::WIRETYPE_VARINT) {
      if (!WireFormatLite::ReadPrimitive<int64_t, WireFormatLite::TYPE_INT64>(&stream, &field.integer)) break;
    } else if (!WireFormatLite::SkipField(&stream, tag)) {
      break;
    }
    fields.push_back(field);
  }
  return fields;
}

/// The model's version, inputs and outputs. To parse all of it would copy the weights.
onnx::ModelProto parse_outline(std::span<const std::byte> bytes) {
  onnx::ModelProto model;
  onnx::GraphProto& graph = *model.mutable_graph();
  for (const Field& field : fields_of(bytes)) {
    if (field.number == onnx::ModelProto::kIrVersionFieldNumber) model.set_ir_version(field.integer);
    if (field.number != onnx::ModelProto::kGraphFieldNumber) continue;
    for (const Field& part : fields_of(field.message)) {
      if (part.number == onnx::GraphProto::kInputFieldNumber) parse(part.message, *graph.add_input());
      if (part.number == onnx::GraphProto::kOutputFieldNumber) parse(part.message, *graph.add_output());
    }
  }
  return model;
}

const onnx::TensorShapeProto& shape_of(const onnx::ValueInfoProto& value) {
  const onnx::TypeProto* type = &value.type();
  if (type->has_optional_type()) type = &type->optional_type().elem_type();
  if (type->has_sequence_type()) type = &type->sequence_type().elem_type();
  return type->tensor_type().shape();
}

std::vector<OnnxParameter> decode_with_all_names(const ValueInfos& values) {
  onnx::GraphProto graph;
  *graph.mutable_output() = values;
  std::vector<OnnxParameter> parameters = decode_outputs(graph);
  for (int index = 0; index < values.size(); ++index) {
    const auto& dimensions = shape_of(values[index]).dim();
    auto& shape = parameters[index].type.shape;
    for (int axis = 0; shape && axis < dimensions.size(); ++axis) {
      if (dimensions[axis].has_dim_param()) (*shape)[axis] = dimensions[axis].dim_param();
    }
  }
  return parameters;
}

SessionDeclaration complete(Declaration plain, std::span<const std::byte> bytes) {
  const onnx::ModelProto outline = parse_outline(bytes);
  SessionDeclaration declaration{std::move(plain)};
  std::set<std::string> required;
  for (const OnnxParameter& input : std::exchange(declaration.inputs, {})) required.insert(input.name);
  for (OnnxParameter& input : decode_with_all_names(outline.graph().input())) {
    if (required.contains(input.name)) {
      declaration.inputs.push_back(std::move(input));
    } else if (outline.ir_version() >= kFirstVersionWithDefaults) {
      declaration.defaulted_inputs.push_back(std::move(input));
    }
  }
  declaration.outputs = decode_with_all_names(outline.graph().output());
  for (const onnx::ValueInfoProto& input : outline.graph().input()) {
    std::vector<std::string>& denotations = declaration.denotations[input.name()];
    for (const auto& dimension : shape_of(input).dim()) denotations.push_back(dimension.denotation());
  }
  return declaration;
}

}  // namespace

SessionDeclaration read_session_declaration(const std::string& path) {
  Declaration plain = read_declaration(path);
  return complete(std::move(plain), runtime::MappedFile(path).bytes());
}

SessionDeclaration read_session_declaration(std::span<const std::byte> bytes) {
  return complete(read_declaration(bytes), bytes);
}

}  // namespace ingot::frontend
