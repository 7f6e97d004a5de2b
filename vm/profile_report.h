#pragma once

#include <cstddef>
#include <string>

#include "vm/profile.h"

namespace ingot::vm {

/// A table by kernel, a table by operator type and the totals. Names are shortened to fit `width` columns.
std::string profile_table(const Profile& profile, size_t width);

/// A row for each kernel. No cell can be taken for a formula by a spreadsheet.
std::string profile_csv(const Profile& profile);

}  // namespace ingot::vm
