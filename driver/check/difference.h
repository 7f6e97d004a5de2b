#pragma once

#include "driver/check.h"

namespace ingot::driver {

/// The tolerance that suits a program which computes in this type. Zero for integers.
double default_tolerance(DType dtype);

Difference find_difference(const Tensor& actual, const Tensor& expected, double tolerance);

/// Counts the NaNs, and says where the first is.
Difference find_nans(const Tensor& tensor);

}  // namespace ingot::driver
