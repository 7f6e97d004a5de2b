#pragma once

// Turns the records of earlier format versions into the present ones.

#include <cstddef>
#include <span>
#include <string>

namespace ingot::vm {

/// Its kernels have no dynamic shared memory, and no field for that.
std::string gpu_code_from_version_1(std::span<const std::byte> section);

}  // namespace ingot::vm
