#pragma once

#include "tir/rules/cpu/cpu_rules.h"

namespace ingot::tir {

/// A product of a row or two with packed weights: each task streams one panel through a few sums.
bool streamed_product_rule(Planner& planner, const BlockRef& root);
/// A product of many rows with quantized weights: each task widens one panel into the cache.
bool widened_product_rule(Planner& planner, const BlockRef& root);
/// Attention for a few queries: each task takes one query of one head.
bool attention_step_rule(Planner& planner, const BlockRef& root);

}  // namespace ingot::tir
