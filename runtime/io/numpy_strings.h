#pragma once

#include "runtime/core/tensor.h"

// NumPy's strings of fixed width, as tensors whose last axis holds the characters of one string and then
// zeros. So, as in NumPy, a string cannot end in a zero.

namespace ingot::runtime {

/// Takes u32 code points, as of the dtype str, or u8 bytes of UTF-8, as of the dtype bytes. Throws an Error
/// for what is no text.
Tensor from_padded_characters(const Tensor& characters);
/// Gives u32 code points, with room for at least one.
Tensor to_padded_characters(const Tensor& strings);

}  // namespace ingot::runtime
