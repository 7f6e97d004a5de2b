#pragma once

#include <map>
#include <optional>
#include <span>
#include <tuple>

#include "runtime/cuda/context.h"
#include "runtime/cuda/cublas_api.h"
#include "runtime/cuda/fallback.h"

namespace ingot::runtime::cuda {

/// Runs products on one stream, and remembers the algorithm that cuBLAS chose for each size. What cuBLAS
/// refuses goes to the Fallback.
class Cublas {
 public:
  Cublas(Context& context, StreamHandle* stream);

  /// `arguments` are the product's buffers and then its scalars. The context must be current.
  void multiply(const Product& product, std::span<const int64_t> arguments);

 private:
  struct Plan {
    std::shared_ptr<MatmulHandle> matmul;
    std::shared_ptr<LayoutHandle> left, right, result;
    Algorithm algorithm;
  };

  void multiply_part(const Product& product, Operands operands);
  /// Gives false if cuBLAS refuses.
  bool attempt(const Product& product, uint32_t epilogue, const Operands& operands);
  const std::optional<Plan>& plan_for(const Product& product, uint32_t epilogue, const Operands& operands);
  std::optional<Plan> make_plan(const Product& product, uint32_t epilogue, const Operands& operands);
  std::shared_ptr<MatmulHandle> describe(const Product& product, uint32_t epilogue, const void* bias);
  std::shared_ptr<LayoutHandle> layout(DType dtype, int64_t batch, int64_t rows, int64_t columns,
                                       bool is_transposed);

  const CublasLibrary& library_ = CublasLibrary::get();
  Context& context_;
  StreamHandle* stream_;
  size_t workspace_bytes_;
  std::shared_ptr<std::byte> workspace_;
  std::shared_ptr<CublasHandle> handle_;
  std::shared_ptr<PreferenceHandle> preference_;
  std::map<std::tuple<const Product*, uint32_t, int64_t, int64_t, int64_t, int64_t>, std::optional<Plan>>
      plans_;
  Fallback fallback_{context_, stream_};
};

}  // namespace ingot::runtime::cuda
