#pragma once

#include <cstdint>

#include "python/bindings/bindings.h"
#include "runtime/tensor.h"

// DLPack's protocol for Python objects. nanobind speaks it, and runtime/dlpack.h reads what is exchanged.

namespace ingot::python {

/// When the elements are shared. Where they are not, they are copied, except that `Always` throws an Error.
enum class Sharing : uint8_t { IfDense, IfWritable, Always };

inline bool is_dlpack(nb::handle object) { return nb::hasattr(object, "__dlpack__"); }

Tensor import_dlpack(nb::handle producer, Sharing sharing);

/// An object with the methods `__dlpack__` and `__dlpack_device__`.
nb::object export_dlpack(const Tensor& tensor);

}  // namespace ingot::python
