#include "runtime/core/shape.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/core/text.h"

namespace ingot::runtime {

std::string type_name(DType dtype, std::span<const int64_t> shape) {
  const std::string extents = join(shape, ", ", [](int64_t extent) { return std::to_string(extent); });
  return fmt::format("{}[{}]", name_of(dtype), extents);
}

size_t byte_size(DType dtype, std::span<const int64_t> shape) {
  auto bytes = static_cast<int64_t>(size_of(dtype));
  bool is_empty = false;
  for (const int64_t extent : shape) {
    if (extent < 0) throw Error("the tensor type {} has a negative dimension", type_name(dtype, shape));
    // An empty tensor's other dimensions count too, so that no stride overflows.
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes)) {
      throw Error("a tensor of type {} is too large", type_name(dtype, shape));
    }
    is_empty |= extent == 0;
  }
  return is_empty ? 0 : bytes;
}

}  // namespace ingot::runtime
