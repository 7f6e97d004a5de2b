#pragma once

#include <span>

#include "runtime/tensor.h"
#include "tir/ir/stmt.h"

namespace ingot::tir {

/// Runs a tensor program at any stage of lowering, slowly and with every check: the oracle for schedules and
/// for the code generator. `arguments` match the parameters, outputs included, and `sizes` the sizes.
/// Throws Error on an access out of bounds, a read of a temporary that was never written, or a race.
/// Returns zero, or the code of a CheckedIndex that failed.
int interpret(const Function& function, std::span<const Tensor> arguments,
              std::span<const int64_t> sizes = {});

}  // namespace ingot::tir
