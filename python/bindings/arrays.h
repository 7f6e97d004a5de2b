#pragma once

#include <optional>
#include <string_view>

#include "python/bindings/bindings.h"
#include "runtime/core/tensor.h"

namespace ingot::python {

/// NumPy's or ml_dtypes' name for a dtype, such as "float32", and the reverse, which may throw an Error.
const char* numpy_name(DType dtype);
DType dtype_named(std::string_view name);

/// Takes a Tensor, a NumPy array, a DLPack producer or whatever else NumPy makes an array of. It shares the
/// elements if they are dense, aligned and little-endian, and so is not for writing to. Python's own numbers
/// and lists have no dtype, and take the `wanted` one if their values allow. Strings are always copied.
Tensor to_tensor(nb::handle object, std::optional<DType> wanted = std::nullopt);

/// Always shares the elements, to be written to. Throws an Error if it cannot.
Tensor to_destination(nb::handle object);

/// A NumPy array, which shares the tensor's elements if they are on the host.
nb::object to_array(const Tensor& tensor);

/// An object that keeps the tensor's elements alive.
nb::capsule capsule_of(const Tensor& tensor);

}  // namespace ingot::python
