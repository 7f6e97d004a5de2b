#pragma once

#include <string>

namespace ingot::codegen {

/// Assembles PTX into a cubin for a chip such as "sm_80", or gives nothing if there is no ptxas. That is the
/// program which $INGOT_PTXAS names, where empty means none; else it is looked for on the PATH and in the
/// toolkit's usual folders. Throws Error if it fails.
std::string assemble_ptx(const std::string& ptx, const std::string& chip);

}  // namespace ingot::codegen
