#pragma once

#include <map>

#include "runtime/cuda/context.h"
#include "runtime/cuda/product.h"

namespace ingot::runtime::cuda {

/// The operands of a Product, in device memory. The bias and the addend are null if it has none.
struct Operands {
  const void* left;
  const void* right;
  const void* bias;
  const void* addend;
  void* result;
  int64_t batch, rows, columns, depth;
};

/// Does whatever part of a product cuBLAS does not, on one stream. The context must be current.
///
/// Only a run shows what cuBLAS refuses, and by then there is no compiler. So this has one kernel of its own,
/// which is right for every product and tuned for none. It is loaded when it is first needed.
class Fallback {
 public:
  Fallback(Context& context, StreamHandle* stream) : context_(context), stream_(stream) {}

  void multiply(const Product& product, const Operands& operands);
  /// For a result that holds all the rest: adds the bias unless that is null, and applies the activation.
  void finish(const Product& product, Operands operands);

 private:
  struct Loaded {
    std::shared_ptr<ModuleHandle> module;
    FunctionHandle* function = nullptr;
  };

  FunctionHandle* kernel_for(DType dtype);

  Context& context_;
  StreamHandle* stream_;
  std::map<DType, Loaded> kernels_;
};

std::string fallback_ptx(DType dtype);

}  // namespace ingot::runtime::cuda
