#pragma once

#include <string>
#include <string_view>

#include "runtime/core/tensor.h"

// NumPy's .npy files. NumPy has no bfloat16, so that is stored as two opaque bytes ("V2"), as ml_dtypes does.

namespace ingot::runtime {

/// Whether a file that starts with these bytes claims to be .npy.
bool is_npy(std::string_view contents);

/// Reads any version of the format, in either byte order, in C or Fortran order, up to `kLargestRank`
/// axes. As NumPy does, it ignores any bytes after the elements.
Tensor parse_npy(std::string_view contents);
Tensor read_npy(const std::string& path);

/// Writes the file whole or not at all.
void write_npy(const std::string& path, const Tensor& tensor);

}  // namespace ingot::runtime
