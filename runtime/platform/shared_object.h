#pragma once

#include <memory>
#include <string_view>

#include "runtime/core/device.h"

namespace ingot::runtime {

/// Loads an ELF shared object from memory, with no temporary file. Throws an Error if it is not one, is for
/// another architecture, or imports a symbol that is missing.
///
/// If $INGOT_KERNEL_DIR names a folder, it is loaded from a file there instead. That stays after the process
/// has ended, which is when perf looks for the names of its functions.
std::unique_ptr<Module> load_shared_object(std::string_view image);

}  // namespace ingot::runtime
