#pragma once

#include "tests/support/dice.h"
#include "tir/schedule/schedule.h"

namespace ingot::test {

/// Tries primitives at random, with no regard to whether they are legal, until `steps` have been accepted or
/// it runs out of patience.
void apply_random_primitives(tir::Schedule& schedule, Dice& dice, size_t steps);

}  // namespace ingot::test
