#include "frontend/value_file.h"

#include <onnx/onnx-data.pb.h>

#include <algorithm>

#include "frontend/datum.h"
#include "frontend/onnx/element_types.h"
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

Tensor vector_of(DType dtype, const std::string& elements) {
  const Tensor vector = Tensor::empty(dtype, {static_cast<int64_t>(elements.size() / size_of(dtype))});
  elements.copy(static_cast<char*>(vector.data()), elements.size());
  return dtype == DType::String ? vector.clone() : vector;
}

NamedTensors pack_sequence(const std::string& path, const OnnxParameter& parameter,
                           const onnx::SequenceProto& sequence) {
  const DType dtype = parameter.type.dtype();
  std::string bytes;
  std::vector<int64_t> shapes;
  std::vector<Tensor> items;  // They own the text of any strings.
  for (const onnx::TensorProto& proto : sequence.tensor_values()) {
    const Tensor& item = items.emplace_back(decode_item(path, proto));
    if (item.dtype() != dtype) {
      throw Error(R"("{}" holds an item of {}, but "{}" is a sequence of {})", path, item.type_name(),
                  parameter.name, name_of(dtype));
    }
    bytes.append(static_cast<const char*>(item.data()), item.bytes());
    shapes.insert(shapes.end(), item.shape().begin(), item.shape().end());
    shapes.insert(shapes.end(), Sequence::kWidth - checked_item_rank(item.shape().size()), -1);
  }
  return {{parameter.name, vector_of(dtype, bytes)},
          {parameter.name + kShapesSuffix,
           Tensor::from({sequence.tensor_values_size(), Sequence::kWidth}, shapes)}};
}

[[noreturn]] void refuse_file(const std::string& path, const OnnxParameter& parameter) {
  throw Error(R"("{}" is not an ONNX {}, which "{}" must be)", path, to_string(parameter.type),
              parameter.name);
}

NamedTensors decode_map(const std::string& path, const OnnxParameter& parameter, const onnx::MapProto& map) {
  if (map.key_type() != parameter.type.key_type) refuse_file(path, parameter);
  const Tensor values = pack_sequence(path, parameter, map.values()).at(parameter.name);
  const auto& names = map.string_keys();
  const Tensor keys = map.key_type() == onnx::TensorProto::STRING
                          ? Tensor::from_strings({names.size()}, {names.begin(), names.end()})
                          : Tensor::from<int64_t>({map.keys_size()}, {map.keys().begin(), map.keys().end()});
  if (keys.size() != values.size())
    throw Error(R"("{}" has {} keys, but {} values)", path, keys.size(), values.size());
  return {{parameter.name, values}, {parameter.name + kKeysSuffix, keys}};
}

NamedTensors read_map(const std::string& path, const OnnxParameter& parameter) {
  onnx::MapProto map;
  if (!parse_exactly(path, map)) refuse_file(path, parameter);
  return decode_map(path, parameter, map);
}

/// A sequence of no maps tells nothing of their keys, so it gives no tensors.
NamedTensors read_maps(const std::string& path, const OnnxParameter& parameter) {
  onnx::SequenceProto sequence;
  if (!parse_exactly(path, sequence) || sequence.elem_type() != onnx::SequenceProto::MAP)
    refuse_file(path, parameter);
  NamedTensors tensors;
  std::string bytes;
  std::vector<Tensor> rows;  // They own the text of any strings.
  for (const onnx::MapProto& map : sequence.map_values()) {
    const onnx::MapProto& first = sequence.map_values(0);
    if (!std::ranges::equal(map.keys(), first.keys()) ||
        !std::ranges::equal(map.string_keys(), first.string_keys()))
      throw Error(R"(the maps in "{}" must have the same keys, in the same order)", path);
    tensors = decode_map(path, parameter, map);
    const Tensor& row = rows.emplace_back(tensors.at(parameter.name));
    bytes.append(static_cast<const char*>(row.data()), row.bytes());
  }
  if (rows.empty()) return {};
  tensors[parameter.name] =
      vector_of(parameter.type.dtype(), bytes).reshaped({std::ssize(rows), rows[0].size()});
  return tensors;
}

/// The map whose values are as many elements as it has keys.
onnx::MapProto encode_map(const Tensor& keys, DType dtype, std::byte* values) {
  onnx::MapProto map;
  map.set_key_type(element_type_of(keys.dtype()));
  map.mutable_values()->set_elem_type(onnx::SequenceProto::TENSOR);
  for (int64_t index = 0; index < keys.size(); ++index) {
    if (keys.dtype() == DType::String) {
      map.add_string_keys(std::string(keys.string_at(index)));
    } else {
      map.add_keys(keys.integer_at(index));
    }
    *map.mutable_values()->add_tensor_values() =
        encode_tensor(Tensor(dtype, {}, values + index * size_of(dtype), nullptr));
  }
  return map;
}

NamedTensors read_contents(const std::string& path, const OnnxParameter& parameter) {
  if (parameter.type.key_type != 0 && !parameter.type.is_sequence) return read_map(path, parameter);
  if (parameter.type.key_type != 0) return read_maps(path, parameter);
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

void write_maps(const std::string& path, const std::string& name, const NamedTensors& tensors) {
  const Tensor& keys = tensors.at(name + kKeysSuffix);
  const Tensor& values = tensors.at(name);
  if (values.shape().empty() || values.shape().back() != keys.size())
    throw Error(R"("{}" is {}, but has {} keys)", name, values.type_name(), keys.size());
  const auto row = [&](int64_t index) {
    return encode_map(
        keys, values.dtype(),
        static_cast<std::byte*>(values.host_data()) + index * keys.size() * size_of(values.dtype()));
  };
  if (values.shape().size() == 1) return write_message(path, row(0));
  onnx::SequenceProto sequence;
  sequence.set_name(name);
  sequence.set_elem_type(onnx::SequenceProto::MAP);
  for (int64_t index = 0; index < values.shape()[0]; ++index) *sequence.add_map_values() = row(index);
  write_message(path, sequence);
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
  if (parameter.type.key_type != 0) {
    write_maps(path, parameter.name, tensors);
  } else if (parameter.type.is_optional) {
    write_message(path, encode_optional(parameter, tensors));
  } else if (parameter.type.is_sequence) {
    write_message(path, unpack_sequence(parameter.name, tensors));
  } else {
    write_tensor_file(path, tensors.at(parameter.name), parameter.name);
  }
}

}  // namespace ingot::frontend
