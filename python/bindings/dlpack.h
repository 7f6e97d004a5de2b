#pragma once

#include <cstdint>
#include <optional>

#include "python/bindings/bindings.h"
#include "runtime/core/tensor.h"

// DLPack's protocol for Python objects. nanobind speaks it, and runtime/dlpack.h reads what is exchanged.

namespace ingot::python {

/// When the elements are shared. Where they are not, they are copied, except that `Always` throws an Error.
enum class Sharing : uint8_t { IfDense, IfWritable, Always };

inline bool is_dlpack(nb::handle object) { return nb::hasattr(object, "__dlpack__"); }

/// For a tensor on a GPU, it returns when the producer's work on the elements has finished.
Tensor import_dlpack(nb::handle producer, Sharing sharing);

/// An object with the methods `__dlpack__` and `__dlpack_device__`, for a consumer that works in `stream`.
/// That has nothing to wait for, since Ingot's work on a tensor is finished before anyone gets it.
nb::object export_dlpack(const Tensor& tensor, std::optional<int64_t> stream);

}  // namespace ingot::python
