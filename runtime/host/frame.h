#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "runtime/core/strings.h"
#include "runtime/host/attributes.h"

namespace ingot::runtime {

/// One call of a host function, which writes its outputs straight into the machine's memory.
class HostFrame {
 public:
  virtual ~HostFrame() = default;

  virtual std::span<const Tensor> inputs() const = 0;
  virtual size_t output_count() const = 0;
  /// Uninitialised. Throws an Error unless the call has an output of this dtype and rank, not yet made.
  virtual const Tensor& make_output(size_t index, DType dtype, std::span<const int64_t> shape) = 0;
  /// Where the text of new strings goes. An output may also hold the strings of an input, as they are.
  virtual StringPool& strings() = 0;

  const Tensor& input(size_t index) const {
    if (index >= inputs().size()) throw Error("input {} is missing", index);
    return inputs()[index];
  }
  template <typename T>
  std::span<T> output(size_t index, std::span<const int64_t> shape) {
    return make_output(index, dtype_of<T>(), shape).template values<T>();
  }
};

/// A host function with what it has made of its attributes, such as a table. It takes one call at a time.
using BoundHostFunction = std::function<void(HostFrame&)>;

/// The attributes must outlive the result. Throws an Error if they are at fault, or if the function is
/// neither built in nor registered.
BoundHostFunction bind_host_function(std::string_view name, const HostAttributes& attributes);

}  // namespace ingot::runtime
