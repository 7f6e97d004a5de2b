#pragma once

#include "plan/cpu/product.h"

namespace ingot::plan {

/// The width of the panels that suits the draft's contraction. All versions of a kernel get the same, so that
/// they share their weights.
int64_t choose_panel(Draft& draft);

/// Panels that are widened from narrower weights are best made one at a time, where they are used.
enum class Packing : uint8_t { Whole, ByPanel };

/// GEMM on a right operand that has been packed.
Algorithm gemm_on_panels(Draft& draft, const Contraction& contraction, const Panels& right, Packing packing);

/// Schedules the stages that prepare a product's operands. It may be given a loop in each iteration of which
/// some rows are used for the first and the last time.
using OperandSchedule = std::function<void(Planner&, const std::optional<LoopRef>& rows)>;

/// GEMM on the stages of a product that have been defined, of which `element` makes the result. One row by
/// constant weights gets a version of its own.
Algorithm gemm_on_product(Draft& draft, const PanelProduct& product, const Panels& right,
                          const Draft::Element& element, OperandSchedule operands);

}  // namespace ingot::plan
