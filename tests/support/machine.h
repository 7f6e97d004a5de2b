#pragma once

// For tests that run generated code.

#include <string>
#include <vector>

#include "runtime/core/tensor.h"

namespace ingot::test {

/// "native", and the portable targets whose code this processor can run.
std::vector<std::string> runnable_targets();

enum class Fence : uint8_t { Before, After };

/// A read-only copy that touches an unmapped page, so that a stray read or any write faults.
Tensor fenced(const Tensor& tensor, Fence side = Fence::After);

}  // namespace ingot::test
