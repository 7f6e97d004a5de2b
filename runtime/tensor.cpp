#include "runtime/tensor.h"

#include <cstring>

#include "runtime/memory.h"
#include "runtime/shape.h"

namespace ingot::runtime {
namespace {

const void* element_at(const Tensor& tensor, int64_t position) {
  if (position < 0 || position >= tensor.size()) {
    throw Error("position {} is outside a tensor of type {}", position, tensor.type_name());
  }
  return static_cast<const std::byte*>(tensor.host_data()) + position * size_of(tensor.dtype());
}

}  // namespace

std::string Location::name() const { return is_host() ? "host" : fmt::format("cuda:{}", index); }

Tensor::Tensor(DType dtype, std::vector<int64_t> shape, void* data, std::shared_ptr<const void> owner,
               Location location)
    : dtype_(dtype), shape_(std::move(shape)), data_(data), owner_(std::move(owner)), location_(location) {
  if (byte_size(dtype_, shape_) > 0 && data_ == nullptr) {
    throw Error("the data of a tensor of type {} is a null pointer", type_name());
  }
}

Tensor Tensor::empty(DType dtype, std::vector<int64_t> shape) {
  const std::shared_ptr<std::byte> block = allocate_host(byte_size(dtype, shape));
  return {dtype, std::move(shape), block.get(), block};
}

Tensor Tensor::zeros(DType dtype, std::vector<int64_t> shape) {
  Tensor tensor = empty(dtype, std::move(shape));
  std::memset(tensor.data(), 0, tensor.bytes());
  return tensor;
}

int64_t Tensor::size() const {
  int64_t count = 1;
  for (const int64_t extent : shape_) count *= extent;
  return count;
}

void* Tensor::host_data() const {
  if (!location_.is_host()) {
    throw Error("a tensor of type {} is on {}: move it to the host to read it", type_name(),
                location_.name());
  }
  return data_;
}

double Tensor::number_at(int64_t position) const { return load_number(dtype_, element_at(*this, position)); }

int64_t Tensor::integer_at(int64_t position) const {
  return load_integer(dtype_, element_at(*this, position));
}

Tensor Tensor::reshaped(std::vector<int64_t> shape) const {
  if (byte_size(dtype_, shape) != bytes()) {
    throw Error("cannot reshape {} to {}", type_name(), runtime::type_name(dtype_, shape));
  }
  return {dtype_, std::move(shape), data_, owner_, location_};
}

Tensor Tensor::clone() const {
  Tensor copy = empty(dtype_, shape_);
  if (bytes() > 0) std::memcpy(copy.data(), host_data(), bytes());
  return copy;
}

std::string Tensor::type_name() const { return runtime::type_name(dtype_, shape_); }

void Tensor::require_dtype(DType dtype) const {
  if (dtype != dtype_) throw Error("a tensor of type {} was read as {}", type_name(), name_of(dtype));
}

}  // namespace ingot::runtime
