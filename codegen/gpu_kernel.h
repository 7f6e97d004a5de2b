#pragma once

#include <optional>

#include "codegen/kernel.h"

namespace ingot::codegen {

/// What `compile_kernel` does for a GPU. The object is an encoded `runtime::cuda::ModuleCode`, and the
/// assembly is its PTX.
CompiledKernel compile_gpu_kernel(const tir::Function& lowered, const tir::Target& target, bool keep_text);

/// If a program is one call of cuBLAS, the plan that launches that. It has no code of its own.
std::optional<CompiledKernel> as_library_kernel(const tir::Function& program);

/// Joins the kernels into the machine code of a program.
std::string bundle_gpu_kernels(const std::vector<CompiledKernel>& kernels, const tir::Gpu& gpu);

}  // namespace ingot::codegen
