#pragma once

#include <dlpack/dlpack.h>

#include <memory>

#include "runtime/core/tensor.h"

// Exchanges tensors with other libraries. Each function throws an Error for what the other side cannot hold.

namespace ingot::runtime {

DType dtype_from_dlpack(DLDataType dtype);
/// Types of under eight bits are refused: DLPack packs them, and Ingot gives each element a byte.
DLDataType dtype_to_dlpack(DType dtype);

/// Shares the elements, and keeps `owner` alive, if they are row-major and aligned. Otherwise copies them,
/// which it can do only on the host.
Tensor from_dlpack(const DLTensor& tensor, std::shared_ptr<const void> owner = nullptr);
/// Always shares the elements, which must be row-major: for a tensor that is to be written to.
Tensor view_dlpack(const DLTensor& tensor, std::shared_ptr<const void> owner = nullptr);

/// Points into `tensor`, for its shape too.
DLTensor to_dlpack(const Tensor& tensor);
/// Keeps the elements alive until its deleter is called.
DLManagedTensor* to_managed_dlpack(Tensor tensor);

}  // namespace ingot::runtime
