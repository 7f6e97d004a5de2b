#pragma once

#include <string>
#include <string_view>

#include "tir/schedule/schedule.h"

// Schedules as text, which docs/internals/schedule-primitives.md describes. An Error gives the file, line and
// column. If a step fails, the schedule is left as it was before the first.

namespace ingot::tir {

/// Applies the steps of a text in turn. It may use the intrinsics given, besides those that it declares.
void apply_script(Schedule& schedule, std::string_view text, const std::string& file_name = "<schedule>",
                  const std::vector<Intrinsic>& intrinsics = {});

void replay(Schedule& schedule, const Trace& trace);

/// Reads the steps of a text without applying them.
Trace parse_trace(std::string_view text, const std::string& file_name = "<schedule>");

}  // namespace ingot::tir
