#pragma once

#include <map>
#include <span>
#include <tuple>

#include "runtime/cuda/context.h"
#include "runtime/cuda/cublas_api.h"
#include "runtime/cuda/product.h"

namespace ingot::runtime::cuda {

/// Runs products on one stream, and remembers the algorithm that cuBLAS chose for each size.
class Cublas {
 public:
  Cublas(Context& context, StreamHandle* stream);

  /// `arguments` are the product's buffers and then its scalars. The context must be current.
  void multiply(const Product& product, std::span<const int64_t> arguments);

 private:
  struct Sizes {
    int64_t batch, rows, columns, depth;
  };

  struct Plan {
    std::shared_ptr<MatmulHandle> matmul;
    std::shared_ptr<LayoutHandle> left, right, result;
    Algorithm algorithm;
  };

  const Plan& plan_for(const Product& product, const Sizes& sizes, const void* bias);
  std::shared_ptr<MatmulHandle> describe(const Product& product, const void* bias);
  std::shared_ptr<LayoutHandle> layout(DType dtype, int64_t batch, int64_t rows, int64_t columns,
                                       bool is_transposed);

  const CublasLibrary& library_ = CublasLibrary::get();
  Context& context_;
  StreamHandle* stream_;
  size_t workspace_bytes_;
  std::shared_ptr<std::byte> workspace_;
  std::shared_ptr<CublasHandle> handle_;
  std::shared_ptr<PreferenceHandle> preference_;
  std::map<std::tuple<const Product*, int64_t, int64_t, int64_t, int64_t>, Plan> plans_;
};

}  // namespace ingot::runtime::cuda
