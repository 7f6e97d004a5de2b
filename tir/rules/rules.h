#pragma once

#include "tir/schedule/schedule.h"
#include "tir/target.h"

namespace ingot::tir {

/// Schedules a program that is a sequence of plain loop nests, with no measuring. Every program gets a
/// schedule: what no rule fits is left as it is.
Schedule schedule_by_rule(const Function& function, const Target& target);

}  // namespace ingot::tir
