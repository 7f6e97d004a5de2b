#pragma once

#include <optional>

#include "runtime/core/device.h"
#include "runtime/cuda/code.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/product.h"

namespace ingot::runtime::cuda {

/// What a CUDA module's `find_kernel` points at: a generated kernel, or one of cuBLAS's.
struct Kernel {
  FunctionHandle* function = nullptr;
  BlockShape block;
  bool may_fail = false;
  uint32_t dynamic_shared_bytes = 0;
  std::optional<Product> product;
};

/// Hands a module's cubin to the driver, or failing that its PTX. The context must be current.
std::shared_ptr<ModuleHandle> load_image(Context& context, const ModuleCode& code);

/// Loads code on one GPU. Throws an Error if that cannot run it.
std::unique_ptr<Module> load_module(const Code& code, int gpu);

}  // namespace ingot::runtime::cuda
