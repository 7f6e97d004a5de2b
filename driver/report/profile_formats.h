#pragma once

// The forms of a profile that are too heavy for the runtime. vm/profile_report.h has the table and the CSV.

#include <string>
#include <string_view>

#include "driver/report/comparison.h"

namespace ingot::driver {

/// All of a profile, with its groups. `scope_depth` is that of `vm::Grouping`.
std::string to_json(const vm::Profile& profile, int scope_depth = 0);
/// Reads that back. Throws an Error if it is anything else.
vm::Profile profile_from_json(std::string_view text);

std::string to_json(const Comparison& comparison);

/// The timeline in Chrome's Trace Event Format, with a track for each thread and a counter for memory.
std::string profile_trace(const vm::Profile& profile);

struct PageOptions {
  std::string title = "Profile";
  int scope_depth = 0;
  /// An earlier profile, whose times the table shows too.
  const vm::Profile* before = nullptr;
};

/// One HTML page that needs no other file, and fetches nothing.
std::string profile_page(const vm::Profile& profile, const PageOptions& options = {});

}  // namespace ingot::driver
