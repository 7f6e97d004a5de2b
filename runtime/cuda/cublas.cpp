// cuBLAS is column-major, so it sees each of our matrices as its transpose. It is therefore asked for
// resultᵀ = rightᵀ × leftᵀ: its A is our right operand, its B our left, and its bias, one element for each of
// its rows, is one for each of our columns.

#include "runtime/cuda/cublas.h"

#include <algorithm>
#include <bit>

#include "runtime/cuda/code.h"

namespace ingot::runtime::cuda {
namespace {

/// Some algorithms put the batch on a dimension of the grid that ends at 65535.
constexpr int64_t kLargestBatch = 1 << 15;
constexpr size_t kMostPlans = 1024;

template <typename Handle, typename Value>
void set(const CublasLibrary::Setter<Handle>& setter, const std::shared_ptr<Handle>& handle,
         Attribute<Value> attribute, std::type_identity_t<Value> value) {
  setter(handle.get(), attribute.number, &value, sizeof value);
}

int type_of(DType dtype) {
  switch (dtype) {
    case DType::F16: return kTypeF16;
    case DType::BF16: return kTypeBF16;
    case DType::F64: return kTypeF64;
    default: return kTypeF32;
  }
}

/// cuBLAS's ReLU is never asked for. It is max(x, 0), which may turn a NaN into 0.
uint32_t epilogue_of(const Product& product) {
  const uint32_t epilogue = (product.has_bias ? kEpilogueBias : 0) |
                            (product.activation == Product::Activation::GeluTanh ? kEpilogueGelu : 0);
  return epilogue == 0 ? kEpilogueNone : epilogue;
}

/// Zero or one, in the type that sums are kept in.
const void* factor(DType dtype, bool is_one) {
  static constexpr float kSingles[] = {0, 1};
  static constexpr double kDoubles[] = {0, 1};
  const size_t index = is_one ? 1 : 0;
  return dtype == DType::F64 ? static_cast<const void*>(&kDoubles[index]) : &kSingles[index];
}

}  // namespace

Cublas::Cublas(Context& context, StreamHandle* stream)
    : context_(context),
      stream_(stream),
      // The sizes that cuBLAS's manual recommends.
      workspace_bytes_(size_t{context.architecture() >= 90 ? 32U : 4U} << 20),
      workspace_(context.allocate(workspace_bytes_)),
      handle_(context.create(library_.create, library_.destroy)),
      preference_(context.create(library_.create_preference, library_.destroy_preference)) {
  set(library_.set_preference, preference_, kPreferenceWorkspaceBytes, workspace_bytes_);
  // Or an algorithm that splits the depth could add up its parts in 16 bits.
  set(library_.set_preference, preference_, kPreferenceReductions, kReduceInComputeType);
  for (const Attribute<uint32_t> alignment : kPreferenceAlignments)
    set(library_.set_preference, preference_, alignment, kBufferAlignment);
}

void Cublas::multiply(const Product& product, std::span<const int64_t> arguments) {
  const size_t buffers = 3 + (product.has_bias ? 1 : 0) + (product.has_addend ? 1 : 0);
  if (arguments.size() != buffers + 4) throw Error("{} is given the wrong operands", symbol_of(product));
  const int64_t batch = arguments[buffers];
  const int64_t rows = arguments[buffers + 1];
  const int64_t columns = arguments[buffers + 2];
  const int64_t depth = arguments[buffers + 3];
  for (int64_t first = 0; first < batch; first += kLargestBatch) {
    const auto operand = [&](size_t position, int64_t elements) {
      return std::bit_cast<std::byte*>(arguments[position]) + first * elements * size_of(product.dtype);
    };
    multiply_part(product, {.left = operand(0, rows * depth),
                            .right = operand(1, depth * columns),
                            .bias = product.has_bias ? operand(2, 0) : nullptr,
                            .addend = product.has_addend ? operand(buffers - 2, rows * columns) : nullptr,
                            .result = operand(buffers - 1, rows * columns),
                            .batch = std::min(batch - first, kLargestBatch),
                            .rows = rows,
                            .columns = columns,
                            .depth = depth});
  }
}

void Cublas::multiply_part(const Product& product, Operands operands) {
  const uint32_t epilogue = epilogue_of(product);
  if (attempt(product, epilogue, operands)) {
    operands.bias = nullptr;
    if (product.activation == Product::Activation::Relu) fallback_.finish(product, operands);
  } else if (epilogue != kEpilogueNone && attempt(product, kEpilogueNone, operands)) {
    fallback_.finish(product, operands);
  } else {
    fallback_.multiply(product, operands);
  }
}

// Any failure counts as a refusal: a size that an algorithm cannot take has been known to show only as a
// failed launch. If the GPU itself has failed, the fallback's launch says so.
bool Cublas::attempt(const Product& product, uint32_t epilogue, const Operands& operands) {
  const std::optional<Plan>& plan = plan_for(product, epilogue, operands);
  if (!plan) return false;
  if ((epilogue & kEpilogueBias) != 0) set(library_.set_matmul, plan->matmul, kMatmulBias, operands.bias);
  const void* addend = product.has_addend ? operands.addend : operands.result;
  const int status = library_.matmul.attempt(
      handle_.get(), plan->matmul.get(), factor(product.dtype, true), operands.right, plan->right.get(),
      operands.left, plan->left.get(), factor(product.dtype, product.has_addend), addend, plan->result.get(),
      operands.result, plan->result.get(), &plan->algorithm, workspace_.get(), workspace_bytes_, stream_);
  return status == 0;
}

const std::optional<Cublas::Plan>& Cublas::plan_for(const Product& product, uint32_t epilogue,
                                                    const Operands& operands) {
  const std::tuple key(&product, epilogue, operands.batch, operands.rows, operands.columns, operands.depth);
  if (const auto found = plans_.find(key); found != plans_.end()) return found->second;
  if (plans_.size() == kMostPlans) plans_.clear();
  return plans_.emplace(key, make_plan(product, epilogue, operands)).first->second;
}

std::optional<Cublas::Plan> Cublas::make_plan(const Product& product, uint32_t epilogue,
                                              const Operands& operands) {
  const int64_t batch = operands.batch;
  Plan plan{describe(product, epilogue, operands.bias),
            layout(product.dtype, batch, operands.rows, operands.depth, product.transposes_left),
            layout(product.dtype, batch, operands.depth, operands.columns, product.transposes_right),
            layout(product.dtype, batch, operands.rows, operands.columns, false)};
  Heuristic best{};
  int count = 0;
  const int status = library_.get_heuristic.attempt(handle_.get(), plan.matmul.get(), plan.right.get(),
                                                    plan.left.get(), plan.result.get(), plan.result.get(),
                                                    preference_.get(), 1, &best, &count);
  if (status != 0 || count == 0 || best.status != 0) return std::nullopt;
  plan.algorithm = best.algorithm;
  return plan;
}

std::shared_ptr<MatmulHandle> Cublas::describe(const Product& product, uint32_t epilogue, const void* bias) {
  const bool is_double = product.dtype == DType::F64;
  const int compute = is_double ? kComputeF64 : product.rounds_to_tf32 ? kComputeTF32 : kComputeF32;
  auto matmul = context_.create(library_.create_matmul, library_.destroy_matmul, compute,
                                is_double ? kTypeF64 : kTypeF32);
  set(library_.set_matmul, matmul, kMatmulTransposeA, product.transposes_right ? kTransposed : kAsStored);
  set(library_.set_matmul, matmul, kMatmulTransposeB, product.transposes_left ? kTransposed : kAsStored);
  set(library_.set_matmul, matmul, kMatmulEpilogue, epilogue);
  // The choice of algorithm goes by the bias's alignment. Any later bias has `kBufferAlignment`, and may have
  // no more, so that is what this address is given. Choosing does not read from it.
  if ((epilogue & kEpilogueBias) != 0) {
    set(library_.set_matmul, matmul, kMatmulBias,
        std::bit_cast<const void*>(std::bit_cast<int64_t>(bias) | kBufferAlignment));
  }
  return matmul;
}

std::shared_ptr<LayoutHandle> Cublas::layout(DType dtype, int64_t batch, int64_t rows, int64_t columns,
                                             bool is_transposed) {
  if (is_transposed) std::swap(rows, columns);
  auto result = context_.create(library_.create_layout, library_.destroy_layout, type_of(dtype), columns,
                                rows, columns);
  if (batch > 1) {
    set(library_.set_layout, result, kLayoutBatch, static_cast<int32_t>(batch));
    set(library_.set_layout, result, kLayoutBatchStride, rows * columns);
  }
  return result;
}

}  // namespace ingot::runtime::cuda
