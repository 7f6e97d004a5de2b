#pragma once

#include <span>

#include "tir/interpreter/thread.h"

namespace ingot::tir::interpreter {

/// Carries out an Exchange step for the 32 threads of a warp, which have all just come to it.
void exchange(const Step& step, std::span<Thread> warp);

}  // namespace ingot::tir::interpreter
