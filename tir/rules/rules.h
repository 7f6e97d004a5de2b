#pragma once

#include "tir/rules/knobs.h"
#include "tir/schedule/schedule.h"
#include "tir/target.h"

namespace ingot::tir {

/// Schedules a program that is a sequence of plain loop nests, with no measuring. Every program gets a
/// schedule: what no rule fits is left as it is.
Schedule schedule_by_rule(const Function& function, const Target& target);
/// The same with the rules' choices put to `knobs`. Throws ScheduleError if a primitive refuses what a turned
/// knob asked for.
Schedule schedule_by_rule(const Function& function, const Target& target, Knobs& knobs);

}  // namespace ingot::tir
