#pragma once

#include "plan/layout/panels.h"

namespace ingot::plan {

/// The width of the panels that suits the draft's contraction. All versions of a kernel get the same, so that
/// they share their weights.
int64_t choose_panel(Draft& draft);

/// Panels that are widened from narrower weights are best made one at a time, where they are used.
enum class Packing : uint8_t { Whole, ByPanel };

/// GEMM on a right operand that has been packed.
Algorithm gemm_on_panels(Draft& draft, const Contraction& contraction, const Panels& right, Packing packing);

}  // namespace ingot::plan
