#pragma once

// The light forms of a profile, which a deployed program has too. The others are in driver/report.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "vm/profile/profile_groups.h"

namespace ingot::vm {

/// "none", "rule", "record" or "hand"; and "folded", "removed", "bytecode" or "lost".
std::string_view name_of(Scheduler scheduler);
std::string_view name_of(Fate fate);

/// A table of the groups, or else one of every kernel and one by operator type; then the totals. To fit
/// `width` characters, names are shortened and the lesser columns left out.
std::string profile_table(const Profile& profile, size_t width, std::optional<Grouping> grouping = {});

/// A row for each group, or else for each kernel. No cell can be taken for a formula by a spreadsheet.
std::string profile_csv(const Profile& profile, std::optional<Grouping> grouping = {});

}  // namespace ingot::vm
