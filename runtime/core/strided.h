#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/core/tensor.h"

// Other libraries' arrays, whose elements may lie in any regular pattern. There is a stride for each axis. It
// counts bytes, and may be zero or negative.

namespace ingot::runtime {

/// Whether the elements lie as those of a Tensor do.
bool is_row_major(DType dtype, std::span<const int64_t> shape, std::span<const int64_t> strides);

/// Fills `destination` from an array of its type, whose first element is at `first`.
void copy_strided(const Tensor& destination, const void* first, std::span<const int64_t> strides);

/// Shares the elements, and keeps `owner` alive, if they are row-major and aligned. Otherwise copies them.
Tensor from_strided(DType dtype, std::vector<int64_t> shape, void* first, std::span<const int64_t> strides,
                    std::shared_ptr<const void> owner);

}  // namespace ingot::runtime
