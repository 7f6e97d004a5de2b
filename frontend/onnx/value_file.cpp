#include "frontend/value_file.h"

#include <onnx/onnx-data.pb.h>

#include <algorithm>

#include "frontend/datum.h"
#include "frontend/onnx/protos.h"
#include "frontend/tensor_file.h"
#include "runtime/core/shape.h"
#include "runtime/io/atomic_file.h"
#include "runtime/io/mapped_file.h"

namespace ingot::frontend {
namespace {

/// A message does not say what kind it is, but the fields of one kind seldom suit another.
template <typename Proto>
bool parse_exactly(const std::string& path, Proto& proto) {
  const runtime::MappedFile file(path);
  return file.size() > 0 && parse(file.bytes(), proto) && proto.unknown_fields().empty();
}

Tensor decode_item(const std::string& path, const onnx::TensorProto& proto) {
  try {
    return decode_tensor(proto, file_source(path, nullptr)).clone();
  } catch (const Error& error) {
    throw Error(R"(cannot read a tensor in "{}": {})", path, error.what());
  }
}

NamedTensors pack_sequence(const std::string& path, const OnnxParameter& parameter,
                           const onnx::SequenceProto& sequence) {
  const DType dtype = parameter.type.dtype();
  std::string bytes;
  std::vector<int64_t> shapes;
  for (const onnx::TensorProto& proto : sequence.tensor_values()) {
    const Tensor item = decode_item(path, proto);
    if (item.dtype() != dtype) {
      throw Error(R"("{}" holds an item of {}, but "{}" is a sequence of {})", path, item.type_name(),
                  parameter.name, name_of(dtype));
    }
    bytes.append(static_cast<const char*>(item.data()), item.bytes());
    shapes.insert(shapes.end(), item.shape().begin(), item.shape().end());
    shapes.insert(shapes.end(), Sequence::kWidth - checked_item_rank(item.shape().size()), -1);
  }
  const auto count = static_cast<int64_t>(bytes.size() / size_of(dtype));
  return {{parameter.name, Tensor(dtype, {count}, bytes.data(), nullptr).clone()},
          {parameter.name + kShapesSuffix,
           Tensor::from({sequence.tensor_values_size(), Sequence::kWidth}, shapes)}};
}

NamedTensors read_contents(const std::string& path, const OnnxParameter& parameter) {
  if (!parameter.type.is_sequence) return {{parameter.name, read_tensor_file(path)}};
  onnx::SequenceProto sequence;
  const bool is_sequence = parse_exactly(path, sequence);
  const int others = sequence.sparse_tensor_values_size() + sequence.sequence_values_size() +
                     sequence.map_values_size() + sequence.optional_values_size();
  if (!is_sequence || others > 0)
    throw Error(R"("{}" is not an ONNX sequence of tensors, which "{}" must be)", path, parameter.name);
  return pack_sequence(path, parameter, sequence);
}

/// Nothing if the file holds something else, such as the contents alone.
std::optional<onnx::OptionalProto> read_optional(const std::string& path, const OnnxType& type) {
  onnx::OptionalProto optional;
  if (!parse_exactly(path, optional)) return std::nullopt;
  const bool has_other = optional.has_sparse_tensor_value() || optional.has_map_value() ||
                         optional.has_optional_value() ||
                         (type.is_sequence ? optional.has_tensor_value() : optional.has_sequence_value());
  // An empty sequence has the very fields of an absent tensor.
  const bool is_empty_sequence = type.is_sequence && optional.elem_type() == onnx::OptionalProto::TENSOR;
  return has_other || is_empty_sequence ? std::nullopt : std::optional(std::move(optional));
}

onnx::SequenceProto unpack_sequence(const std::string& name, const NamedTensors& tensors) {
  const Tensor& elements = tensors.at(name);
  const std::span<const int64_t> shapes = tensors.at(name + kShapesSuffix).values<const int64_t>();
  onnx::SequenceProto sequence;
  sequence.set_name(name);
  sequence.set_elem_type(onnx::SequenceProto::TENSOR);
  size_t offset = 0;
  for (size_t start = 0; start < shapes.size(); start += Sequence::kWidth) {
    const std::span<const int64_t> row = shapes.subspan(start, Sequence::kWidth);
    const std::vector<int64_t> shape(row.begin(), std::ranges::find(row, -1));
    const size_t bytes = runtime::byte_size(elements.dtype(), shape);
    if (bytes > elements.bytes() - offset)
      throw Error(R"(the items of "{}" need more elements than it has)", name);
    *sequence.add_tensor_values() = encode_tensor(
        Tensor(elements.dtype(), shape, static_cast<std::byte*>(elements.host_data()) + offset, nullptr));
    offset += bytes;
  }
  return sequence;
}

/// An absent one has no kind either, as in ONNX's own test data.
onnx::OptionalProto encode_optional(const OnnxParameter& parameter, const NamedTensors& tensors) {
  onnx::OptionalProto optional;
  optional.set_name(parameter.name);
  optional.set_elem_type(onnx::OptionalProto::UNDEFINED);
  if (tensors.at(parameter.name + kIsPresentSuffix).integer_at(0) == 0) return optional;
  if (parameter.type.is_sequence) {
    optional.set_elem_type(onnx::OptionalProto::SEQUENCE);
    *optional.mutable_sequence_value() = unpack_sequence(parameter.name, tensors);
  } else {
    optional.set_elem_type(onnx::OptionalProto::TENSOR);
    *optional.mutable_tensor_value() = encode_tensor(tensors.at(parameter.name));
  }
  return optional;
}

void write_message(const std::string& path, const google::protobuf::MessageLite& message) {
  if (message.ByteSizeLong() > kLongestMessage)
    throw Error(R"(cannot write "{}": it is past Protobuf's limit of 2 GB)", path);
  runtime::write_file(path, message.SerializeAsString());
}

}  // namespace

NamedTensors read_value_file(const std::string& path, const OnnxParameter& parameter) {
  if (!parameter.type.is_optional) return read_contents(path, parameter);
  const std::optional<onnx::OptionalProto> optional = read_optional(path, parameter.type);
  NamedTensors tensors;
  if (!optional) {
    tensors = read_contents(path, parameter);
  } else if (parameter.type.is_sequence) {
    tensors = pack_sequence(path, parameter, optional->sequence_value());
  } else if (optional->has_tensor_value()) {
    tensors[parameter.name] = decode_item(path, optional->tensor_value());
  }
  const bool is_present = !optional || optional->has_tensor_value() || optional->has_sequence_value();
  tensors[parameter.name + kIsPresentSuffix] = Tensor::from<bool>({}, {is_present});
  return tensors;
}

void write_value_file(const std::string& path, const OnnxParameter& parameter, const NamedTensors& tensors) {
  if (parameter.type.is_optional) {
    write_message(path, encode_optional(parameter, tensors));
  } else if (parameter.type.is_sequence) {
    write_message(path, unpack_sequence(parameter.name, tensors));
  } else {
    write_tensor_file(path, tensors.at(parameter.name), parameter.name);
  }
}

}  // namespace ingot::frontend
