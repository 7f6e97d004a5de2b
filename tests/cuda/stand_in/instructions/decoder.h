#pragma once

#include <map>
#include <string_view>

#include "tests/cuda/stand_in/machine/kernel.h"

namespace ingot::stand_in {

/// The addresses of a module's variables in global and constant memory.
using GlobalAddresses = std::map<std::string_view, uint64_t>;

/// Throws a Fault that names the kernel and the line at anything that it does not know, even if that would
/// never run. The result points into `module`.
Kernel decode_kernel(const syntax::Module& module, const syntax::Function& entry,
                     const GlobalAddresses& globals);

}  // namespace ingot::stand_in
