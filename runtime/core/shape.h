#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "runtime/core/dtype.h"

namespace ingot::runtime {

/// The most axes that a tensor of a model or a file may have. It bounds all that recurses over axes.
inline constexpr size_t kLargestRank = 32;

/// Such as "f32[1, 3, 224, 224]".
std::string type_name(DType dtype, std::span<const int64_t> shape);

/// The bytes that a dense tensor takes. Throws an Error for a negative dimension or a size past 2^63.
size_t byte_size(DType dtype, std::span<const int64_t> shape);

}  // namespace ingot::runtime
