#pragma once

#include <span>

#include "vm/machine/signature.h"

namespace ingot::vm {

/// Throws an Error unless there is one for each output of the signature.
void check_output_count(const Signature& signature, size_t count);

/// Checks the tensors that a caller gives for the outputs: their number, dtypes and alignment, and that they
/// overlap nothing, which kernels take for granted. The right shapes are known only during the run.
void check_destinations(const Signature& signature, std::span<const Tensor> inputs,
                        std::span<const Tensor> destinations);

}  // namespace ingot::vm
