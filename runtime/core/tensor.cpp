#include "runtime/core/tensor.h"

#include <cstring>

#include "runtime/core/shape.h"
#include "runtime/core/strings.h"
#include "runtime/cuda/context.h"
#include "runtime/platform/memory.h"

namespace ingot::runtime {
namespace {

const void* element_at(const Tensor& tensor, int64_t position) {
  if (position < 0 || position >= tensor.size()) {
    throw Error("position {} is outside a tensor of type {}", position, tensor.type_name());
  }
  return static_cast<const std::byte*>(tensor.host_data()) + position * size_of(tensor.dtype());
}

const void* number_in(const Tensor& tensor, int64_t position) {
  if (tensor.dtype() == DType::String)
    throw Error("a tensor of type {} was read as numbers", tensor.type_name());
  return element_at(tensor, position);
}

/// One of the two locations is the host, or they are the same.
Tensor copy_to(const Tensor& source, Location location) {
  if (source.dtype() == DType::String) {
    if (!location.is_host()) throw Error("a tensor of type {} cannot leave the host", source.type_name());
    return copy_strings(source);
  }
  const bool is_from_host = source.location().is_host();
  if (location.is_host()) {
    Tensor copy = Tensor::empty(source.dtype(), source.shape());
    if (!is_from_host) {
      cuda::Context::of(source.location().index)
          .copy(copy.data(), source.data(), copy.bytes(), CopyDirection::ToHost);
    } else if (copy.bytes() > 0) {
      std::memcpy(copy.data(), source.data(), copy.bytes());
    }
    return copy;
  }
  cuda::Context& context = cuda::Context::of(location.index);
  const std::shared_ptr<std::byte> block = context.allocate(source.bytes());
  context.copy(block.get(), source.data(), source.bytes(),
               is_from_host ? CopyDirection::ToDevice : CopyDirection::WithinDevice);
  return {source.dtype(), source.shape(), block.get(), block, location};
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
  const size_t bytes = byte_size(dtype, shape);
  const std::shared_ptr<std::byte> block = allocate_host(bytes);
  if (dtype == DType::String) std::memset(block.get(), 0, bytes);
  return {dtype, std::move(shape), block.get(), block};
}

Tensor Tensor::zeros(DType dtype, std::vector<int64_t> shape) {
  Tensor tensor = empty(dtype, std::move(shape));
  std::memset(tensor.data(), 0, tensor.bytes());
  return tensor;
}

Tensor Tensor::from_strings(std::vector<int64_t> shape, const std::vector<std::string>& strings) {
  return make_strings(std::move(shape), std::vector<std::string_view>(strings.begin(), strings.end()));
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

double Tensor::number_at(int64_t position) const { return load_number(dtype_, number_in(*this, position)); }

int64_t Tensor::integer_at(int64_t position) const {
  return load_integer(dtype_, number_in(*this, position));
}

std::string_view Tensor::string_at(int64_t position) const {
  require_dtype(DType::String);
  return static_cast<const StringElement*>(element_at(*this, position))->view();
}

Tensor Tensor::reshaped(std::vector<int64_t> shape) const {
  if (byte_size(dtype_, shape) != bytes()) {
    throw Error("cannot reshape {} to {}", type_name(), runtime::type_name(dtype_, shape));
  }
  return {dtype_, std::move(shape), data_, owner_, location_};
}

Tensor Tensor::clone() const { return copy_to(*this, location_); }

Tensor Tensor::to(Location location) const {
  if (location == location_) return *this;
  // Not all GPUs can reach each other's memory.
  return copy_to(location.is_host() ? *this : to(Location::host()), location);
}

std::string Tensor::type_name() const { return runtime::type_name(dtype_, shape_); }

void Tensor::require_dtype(DType dtype) const {
  if (dtype != dtype_) throw Error("a tensor of type {} was read as {}", type_name(), name_of(dtype));
}

}  // namespace ingot::runtime
