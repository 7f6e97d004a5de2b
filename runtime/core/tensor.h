#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"

namespace ingot::runtime {

/// Whose memory something lies in: the host's, or a GPU's.
struct Location {
  enum class Kind : uint8_t { Host, Cuda };

  static Location host() { return {}; }
  /// GPUs are numbered as the CUDA driver numbers them.
  static Location cuda(int index = 0) { return {Kind::Cuda, index}; }

  bool operator==(const Location&) const = default;
  bool is_host() const { return kind == Kind::Host; }
  /// "host", or such as "cuda:0".
  std::string name() const;

  Kind kind = Kind::Host;
  int index = 0;
};

/// A dense row-major array. Copies share their elements. Only those on the host can be read: see `to`.
class Tensor {
 public:
  Tensor() = default;

  /// Elements that live elsewhere. `owner` is kept alive with the tensor, and may be null.
  /// On a GPU, `data` belongs to its primary context, and whatever writes the elements must have finished.
  Tensor(DType dtype, std::vector<int64_t> shape, void* data, std::shared_ptr<const void> owner,
         Location location = {});

  /// Uninitialised host memory, aligned for any vector. Strings start empty.
  static Tensor empty(DType dtype, std::vector<int64_t> shape);
  static Tensor zeros(DType dtype, std::vector<int64_t> shape);

  template <typename T>
  static Tensor from(std::vector<int64_t> shape, const std::vector<T>& values) {
    Tensor tensor = empty(dtype_of<T>(), std::move(shape));
    if (tensor.size() != static_cast<int64_t>(values.size())) {
      throw Error(std::to_string(values.size()) + " values do not fill a tensor of type " +
                  tensor.type_name());
    }
    std::copy(values.begin(), values.end(), static_cast<T*>(tensor.data()));
    return tensor;
  }

  /// A tensor of strings, which has copies of them. Throws an Error unless each is UTF-8.
  static Tensor from_strings(std::vector<int64_t> shape, const std::vector<std::string>& strings);

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  /// The number of elements.
  int64_t size() const;
  size_t bytes() const { return size() * size_of(dtype_); }
  Location location() const { return location_; }
  /// An address in the memory of `location()`.
  void* data() const { return data_; }
  /// The same, but throws an Error unless that is the host.
  void* host_data() const;

  /// The elements, which must be of type `T`.
  template <typename T>
  std::span<T> values() const {
    require_dtype(dtype_of<std::remove_const_t<T>>());
    return {static_cast<T*>(host_data()), static_cast<size_t>(size())};
  }

  /// The element at a row-major position, whatever the type of number.
  double number_at(int64_t position) const;
  int64_t integer_at(int64_t position) const;
  /// The same for a tensor of strings. The text lasts as long as the elements do.
  std::string_view string_at(int64_t position) const;

  /// The same elements under another shape of the same size.
  Tensor reshaped(std::vector<int64_t> shape) const;
  /// A copy in the same location that shares nothing.
  Tensor clone() const;
  /// This very tensor if it is there already, and else a copy, which is complete on return. Strings stay on
  /// the host.
  Tensor to(Location location) const;
  /// Such as "f32[1, 3, 224, 224]".
  std::string type_name() const;

 private:
  void require_dtype(DType dtype) const;

  DType dtype_ = DType::F32;
  std::vector<int64_t> shape_{0};
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
  Location location_;
};

}  // namespace ingot::runtime

namespace ingot {
using runtime::Location;
using runtime::Tensor;
}  // namespace ingot
