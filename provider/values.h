#pragma once

#include "provider/api.h"
#include "runtime/core/tensor.h"

namespace ingot::provider {

/// A tensor of any dtype. A large one shares the value's memory, which `owner` keeps alive unless it is null.
Tensor read_constant(Ort::ConstValue value, std::shared_ptr<const void> owner);
/// A tensor whose elements take whole bytes. It shares the value's memory if it can.
Tensor borrow(Ort::ConstValue value);
/// A value that shares the memory of such a tensor of numbers.
Ort::Value lend(const Tensor& tensor);
/// The destination has the tensor's type, and may overlap it.
void copy_into(Ort::UnownedValue destination, const Tensor& tensor);

}  // namespace ingot::provider
