#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/core/tensor.h"
#include "tir/ir/stmt.h"

// Tries tensor programs out on made-up inputs, to check one against another.

namespace ingot::tir {

/// Floats lie in [-1, 1], 8-bit integers cover their range, and wider ones lie in [-100, 100] or [0, 100].
/// The same seed gives the same elements on every platform.
Tensor random_tensor(DType dtype, std::vector<int64_t> shape, uint64_t seed);

/// A random tensor for each parameter, outputs included, so that an element that is not written shows.
std::vector<Tensor> random_arguments(const Function& function, std::span<const int64_t> sizes, uint64_t seed);

/// Describes how two tensors differ, if they do. Integers must be equal, and NaNs and infinities must match.
/// Other floats may differ by `tolerance` times the larger of the expected value and its tensor's root mean
/// square, since the error of a sum goes by the size of its terms.
std::optional<std::string> find_difference(const Tensor& actual, const Tensor& expected, double tolerance);

/// A tolerance that allows for reordered sums and fused multiply-adds.
double default_tolerance(DType dtype);

}  // namespace ingot::tir
