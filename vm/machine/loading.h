#pragma once

// Puts a program's code and constants where they will be used.

#include <memory>
#include <vector>

#include "runtime/core/device.h"
#include "vm/bytecode/program.h"

namespace ingot::vm {

/// Whether the program's machine code is an encoded `runtime::cuda::Code`, and not a shared object.
inline bool is_for_cuda(const Program& program) { return program.target.starts_with("cuda:"); }

/// Throws an Error if the processor there cannot run it.
std::unique_ptr<runtime::Module> load_code(const Program& program, Location location);

/// Copies of the constants in a GPU's memory.
std::vector<Tensor> upload_constants(const Program& program, int gpu);

}  // namespace ingot::vm
