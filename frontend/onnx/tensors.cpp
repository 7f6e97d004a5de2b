#include <algorithm>
#include <cstring>

#include "frontend/limits.h"
#include "frontend/onnx/element_types.h"
#include "frontend/onnx/protos.h"
#include "runtime/core/strings.h"

namespace ingot::frontend {
namespace {

/// Smaller tensors are copied, so that a bias does not keep a whole model in memory.
constexpr size_t kSmallestShared = 64 << 10;

template <typename Proto>
std::vector<int64_t> shape_of(const Proto& proto) {
  check_rank(proto.dims_size());
  return {proto.dims().begin(), proto.dims().end()};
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

Tensor decode_tensor(DType dtype, const std::vector<int64_t>& shape, const Bytes& bytes) {
  const size_t expected = stored_size(dtype, shape);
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

Tensor decode_tensor(const onnx::TensorProto& proto, const Source& source) {
  const DType dtype = dtype_from_onnx(proto.data_type());
  const std::vector<int64_t> shape = shape_of(proto);
  if (dtype == DType::String) {
    const auto& strings = proto.string_data();
    return runtime::make_strings(shape, std::vector<std::string_view>(strings.begin(), strings.end()));
  }
  return decode_tensor(dtype, shape, stored_bytes(proto, source, dtype, stored_size(dtype, shape)));
}

Tensor decode_tensor(const onnx::SparseTensorProto& proto, const Source& source) {
  const Tensor values = decode_tensor(proto.values(), source);
  const Tensor indices = decode_tensor(proto.indices(), source);
  const std::vector<int64_t> shape = shape_of(proto);
  *source.sparse_bytes += runtime::byte_size(values.dtype(), shape);
  if (*source.sparse_bytes > kMostSparseBytes) {
    throw Error("with {}, the model's sparse tensors are too large: the limit is {} GiB when filled in",
                runtime::type_name(values.dtype(), shape), kMostSparseBytes >> 30);
  }
  const Tensor dense = Tensor::zeros(values.dtype(), shape);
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
  return dense.dtype() == DType::String ? dense.clone() : dense;  // The text belongs to `values`.
}

onnx::TensorProto encode_tensor(const Tensor& tensor) {
  onnx::TensorProto proto;
  proto.set_data_type(element_type_of(tensor.dtype()));
  for (const int64_t extent : tensor.shape()) proto.add_dims(extent);
  if (tensor.dtype() == DType::String) {
    for (std::string& text : runtime::strings_of(tensor)) proto.add_string_data(std::move(text));
  } else {
    proto.set_raw_data(pack(tensor));
  }
  return proto;
}

}  // namespace ingot::frontend
