#pragma once

#include <string>

#include "tests/support/dice.h"

namespace ingot::test {

/// The text of a small tensor program: a chain of maps, stencils, gathers, scatters and reductions, now and
/// then with a step that works in place. Its sizes are M and N, which must be positive, and Z, which may be
/// zero.
std::string random_program(Dice& dice);

}  // namespace ingot::test
