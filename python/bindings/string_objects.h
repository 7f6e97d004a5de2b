#pragma once

#include <span>

#include "python/bindings/bindings.h"
#include "runtime/core/tensor.h"

// Between tensors of strings and the elements of NumPy's arrays of objects.

namespace ingot::python {

/// What becomes of an object that is neither str nor bytes, such as the NaN of a missing category.
enum class OtherObjects : uint8_t { Refuse, TakeTheirText };

/// Throws an Error for what is not UTF-8.
Tensor from_objects(std::vector<int64_t> shape, std::span<PyObject* const> objects, OtherObjects others);

/// Gives each of `objects`, which are null, a new reference to a str.
void to_objects(const Tensor& strings, std::span<PyObject*> objects);

}  // namespace ingot::python
