#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <limits>

#include "frontend/onnx/element_types.h"
#include "frontend/onnx/protos.h"
#include "frontend/tensor_file.h"
#include "runtime/atomic_file.h"
#include "runtime/mapped_file.h"
#include "runtime/shape.h"

namespace ingot::frontend {
namespace {

namespace fs = std::filesystem;

/// Smaller tensors are copied, so that a bias does not keep a whole model in memory.
constexpr size_t kSmallestShared = 64 << 10;

/// Bytes that lie elsewhere.
struct Bytes {
  const void* data;
  size_t size;
  std::shared_ptr<const void> owner;
};

bool is_inside(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

Tensor map_external(const fs::path& model, const std::string& location) {
  const fs::path path = model.parent_path() / location;
  std::error_code failure;
  const auto resolve = [&](const fs::path& link) {
    return fs::weakly_canonical(fs::absolute(link), failure);
  };
  // In a Hugging Face cache, the model and its data are both links into one folder of blobs.
  const fs::path file = resolve(path);
  if (!is_inside(file, resolve(fs::absolute(model).parent_path())) &&
      !is_inside(file, resolve(model).parent_path())) {
    throw Error(R"(its data file "{}" lies outside the model's folder)", location);
  }
  if (!fs::exists(file, failure)) throw Error(R"(its data file "{}" is missing)", path.string());
  const runtime::MappedFile mapped(path.string());
  if (mapped.text().starts_with("version https://git-lfs")) {
    throw Error(R"(its data file "{}" is a Git LFS pointer: fetch it with `git lfs pull`)", path.string());
  }
  return {DType::U8,
          {static_cast<int64_t>(mapped.size())},
          const_cast<std::byte*>(mapped.data()),
          mapped.owner()};
}

size_t parse_count(const onnx::StringStringEntryProto& entry) {
  const std::string& text = entry.value();
  size_t count = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (failure != std::errc() || end != text.data() + text.size()) {
    throw Error(R"(the {} of its external data is "{}", not a count of bytes)", entry.key(), text);
  }
  return count;
}

Bytes external_bytes(const onnx::TensorProto& proto, const Source& source, size_t expected) {
  std::string location;
  size_t offset = 0;
  size_t length = expected;
  for (const onnx::StringStringEntryProto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = parse_count(entry);
    if (entry.key() == "length") length = parse_count(entry);
  }
  if (!source.open_external) {
    throw Error(R"(its data is in the file "{}", so the model must be given by its path)", location);
  }
  const auto file = std::make_shared<const Tensor>(source.open_external(location));
  if (offset > file->bytes() || length > file->bytes() - offset) {
    throw Error(R"(its data file "{}" is cut short: it has {} bytes, but {} are needed from offset {})",
                location, file->bytes(), length, offset);
  }
  return {static_cast<const std::byte*>(file->data()) + offset, length, file};
}

/// ONNX packs the elements of 4- and 2-bit types, the first in a byte's low bits.
int elements_per_byte(DType dtype) { return std::max(8 / bits_of(dtype), 1); }

size_t stored_size(DType dtype, const std::vector<int64_t>& shape) {
  return (runtime::byte_size(dtype, shape) + elements_per_byte(dtype) - 1) / elements_per_byte(dtype);
}

Tensor unpack(DType dtype, const std::vector<int64_t>& shape, const uint8_t* packed) {
  Tensor tensor = Tensor::empty(dtype, shape);
  auto* elements = static_cast<uint8_t*>(tensor.data());
  const int64_t count = tensor.size();
  const int bits = bits_of(dtype);
  const int sign = dtype == DType::I4 || dtype == DType::I2 ? 1 << (bits - 1) : 0;
  for (int64_t i = 0; i < count; ++i) {
    const int field = (packed[i * bits / 8] >> (i * bits % 8)) & ((1 << bits) - 1);
    elements[i] = (field ^ sign) - sign;
  }
  return tensor;
}

std::string pack(const Tensor& tensor) {
  const auto* elements = static_cast<const char*>(tensor.data());
  const int bits = bits_of(tensor.dtype());
  if (bits >= 8) return {elements, elements + tensor.bytes()};
  std::string packed(stored_size(tensor.dtype(), tensor.shape()), 0);
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
    packed[i * bits / 8] |= static_cast<char>((elements[i] & ((1 << bits) - 1)) << (i * bits % 8));
  }
  return packed;
}

/// The low `width` bytes of each number of a typed field.
template <typename Field>
Bytes field_bytes(const Field& field, size_t width, const Source& source) {
  const size_t size = field.size() * width;
  if (width == sizeof(field[0])) return {field.data(), size, source.owner};
  const auto bytes = std::make_shared<std::vector<std::byte>>(size);
  for (int i = 0; i < field.size(); ++i) std::memcpy(bytes->data() + i * width, &field[i], width);
  return {bytes->data(), size, bytes};
}

Bytes stored_bytes(const onnx::TensorProto& proto, const Source& source, DType dtype, size_t expected) {
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) return external_bytes(proto, source, expected);
  if (!proto.raw_data().empty()) return {proto.raw_data().data(), proto.raw_data().size(), source.owner};
  switch (dtype) {
    case DType::F32: return field_bytes(proto.float_data(), size_of(dtype), source);
    case DType::F64: return field_bytes(proto.double_data(), size_of(dtype), source);
    case DType::I64: return field_bytes(proto.int64_data(), size_of(dtype), source);
    case DType::U32:
    case DType::U64: return field_bytes(proto.uint64_data(), size_of(dtype), source);
    default: return field_bytes(proto.int32_data(), size_of(dtype), source);
  }
}

}  // namespace

DType dtype_from_onnx(int64_t element_type) {
  if (static_cast<uint64_t>(element_type) < kElementTypes.size() && kElementTypes[element_type]) {
    return *kElementTypes[element_type];
  }
  throw Error("tensors of type {} are not supported", element_type_name(element_type));
}

int element_type_of(DType dtype) {
  return static_cast<int>(std::ranges::find(kElementTypes, std::optional(dtype)) - kElementTypes.begin());
}

std::string element_type_name(int64_t element_type) {
  switch (element_type) {
    case onnx::TensorProto::UNDEFINED: return "unknown";
    case onnx::TensorProto::STRING: return "string";
    case onnx::TensorProto::COMPLEX64: return "complex64";
    case onnx::TensorProto::COMPLEX128: return "complex128";
    default:
      return static_cast<uint64_t>(element_type) < kElementTypes.size()
                 ? std::string(name_of(*kElementTypes[element_type]))
                 : fmt::format("number {}", element_type);
  }
}

Source file_source(const std::string& path, std::shared_ptr<const void> owner) {
  const auto files = std::make_shared<std::map<std::string, Tensor>>();
  return {std::move(owner), [path, files](const std::string& location) {
            if (!files->contains(location)) files->emplace(location, map_external(path, location));
            return files->at(location);
          }};
}

bool parse(std::span<const std::byte> bytes, google::protobuf::MessageLite& message) {
  return bytes.size() <= std::numeric_limits<int>::max() &&
         message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

Tensor decode_tensor(const onnx::TensorProto& proto, const Source& source) {
  const DType dtype = dtype_from_onnx(proto.data_type());
  const std::vector<int64_t> shape(proto.dims().begin(), proto.dims().end());
  const size_t expected = stored_size(dtype, shape);
  const Bytes bytes = stored_bytes(proto, source, dtype, expected);
  if (bytes.size != expected) {
    throw Error("it holds {} bytes, but {} takes {}", bytes.size, runtime::type_name(dtype, shape), expected);
  }
  if (elements_per_byte(dtype) > 1) return unpack(dtype, shape, static_cast<const uint8_t*>(bytes.data));

  const Tensor shared(dtype, shape, const_cast<void*>(bytes.data), bytes.owner);
  if (dtype == DType::Bool) {  // Kernels count on 0 and 1.
    const Tensor copy = shared.clone();
    for (uint8_t& byte : std::span(static_cast<uint8_t*>(copy.data()), expected)) byte = byte != 0 ? 1 : 0;
    return copy;
  }
  const bool is_aligned = reinterpret_cast<uintptr_t>(bytes.data) % size_of(dtype) == 0;
  return is_aligned && expected >= kSmallestShared ? shared : shared.clone();
}

Tensor decode_tensor(const onnx::SparseTensorProto& proto, const Source& source) {
  const Tensor values = decode_tensor(proto.values(), source);
  const Tensor indices = decode_tensor(proto.indices(), source);
  const Tensor dense = Tensor::zeros(values.dtype(), {proto.dims().begin(), proto.dims().end()});
  // An index is either a position in row-major order, or a row of coordinates.
  const std::vector<int64_t> extents =
      indices.shape().size() == 1 ? std::vector{dense.size()} : dense.shape();
  if (indices.size() != values.size() * static_cast<int64_t>(extents.size())) {
    throw Error("its sparse indices are {}, but its values are {}", indices.type_name(), values.type_name());
  }
  const size_t width = size_of(values.dtype());
  for (int64_t i = 0, next = 0; i < values.size(); ++i) {
    int64_t position = 0;
    for (const int64_t extent : extents) {
      const int64_t index = indices.integer_at(next++);
      if (index < 0 || index >= extent)
        throw Error("its sparse index {} is outside {}", index, dense.type_name());
      position = position * extent + index;
    }
    std::memcpy(static_cast<std::byte*>(dense.data()) + position * width,
                static_cast<const std::byte*>(values.data()) + i * width, width);
  }
  return dense;
}

Tensor read_tensor_file(const std::string& path) {
  const runtime::MappedFile file(path);
  const auto proto = std::make_shared<onnx::TensorProto>();
  if (!parse(file.bytes(), *proto) || !proto->has_data_type()) {
    throw Error(R"("{}" is not an ONNX tensor file)", path);
  }
  try {
    return decode_tensor(*proto, file_source(path, proto));
  } catch (const Error& error) {
    throw Error(R"(cannot read the tensor in "{}": {})", path, error.what());
  }
}

void write_tensor_file(const std::string& path, const Tensor& tensor, const std::string& name) {
  onnx::TensorProto proto;
  if (!name.empty()) proto.set_name(name);
  proto.set_data_type(element_type_of(tensor.dtype()));
  for (const int64_t extent : tensor.shape()) proto.add_dims(extent);
  proto.set_raw_data(pack(tensor));
  if (proto.ByteSizeLong() > std::numeric_limits<int>::max()) {
    throw Error(R"(cannot write "{}": {} is past Protobuf's limit of 2 GB)", path, tensor.type_name());
  }
  runtime::write_file(path, proto.SerializeAsString());
}

}  // namespace ingot::frontend
