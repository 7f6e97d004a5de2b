#include "runtime/cuda/fallback.h"

#include <algorithm>
#include <array>
#include <bit>

#include "runtime/cuda/module.h"

namespace ingot::runtime::cuda {
namespace {

constexpr unsigned kThreads = 256;
/// Enough to fill any GPU. Beyond that, each thread takes several elements.
constexpr int64_t kMostBlocks = 1 << 12;

/// Each thread computes whole elements of the result. It sums in f64, so the error does not grow with the
/// depth. Strides are in bytes, and stand for the transposes.
constexpr std::string_view kKernel = R"(.version 7.8
.target sm_{architecture}
.address_size 64

.visible .entry product(
  .param .u64 left, .param .u64 left_row_stride, .param .u64 left_depth_stride,
  .param .u64 right, .param .u64 right_column_stride, .param .u64 right_depth_stride,
  .param .u64 bias, .param .u64 addend, .param .u64 result,
  .param .u64 count, .param .u64 rows, .param .u64 columns, .param .u64 depth,
  .param .u64 has_relu, .param .u64 has_gelu)
{{
  .reg .pred %skip, %is_negative;
  .reg .b16 %half;
  .reg .b32 %word, %block, %blocks;
  .reg .f32 %single;
  .reg .f64 %sum, %value, %factor;
  .reg .u64 %index, %step, %count, %rows, %columns, %depth, %matrix, %row, %column, %size;
  .reg .u64 %left, %right, %left_stride, %right_stride, %address, %flag;

  ld.param.u64 %count, [count];
  ld.param.u64 %rows, [rows];
  ld.param.u64 %columns, [columns];
  mov.u32 %word, %tid.x;
  mov.u32 %block, %ctaid.x;
  mov.u32 %blocks, %nctaid.x;
  mad.lo.u32 %word, %block, {threads}, %word;
  cvt.u64.u32 %index, %word;
  mul.wide.u32 %step, %blocks, {threads};

next_element:
  setp.ge.u64 %skip, %index, %count;
  @%skip bra done;
  rem.u64 %column, %index, %columns;
  div.u64 %row, %index, %columns;
  div.u64 %matrix, %row, %rows;
  rem.u64 %row, %row, %rows;

  ld.param.u64 %depth, [depth];
  mul.lo.u64 %size, %depth, {bytes};
  mul.lo.u64 %size, %size, %matrix;
  ld.param.u64 %left, [left];
  ld.param.u64 %left_stride, [left_row_stride];
  mad.lo.u64 %left, %size, %rows, %left;
  mad.lo.u64 %left, %row, %left_stride, %left;
  ld.param.u64 %right, [right];
  ld.param.u64 %right_stride, [right_column_stride];
  mad.lo.u64 %right, %size, %columns, %right;
  mad.lo.u64 %right, %column, %right_stride, %right;
  ld.param.u64 %left_stride, [left_depth_stride];
  ld.param.u64 %right_stride, [right_depth_stride];
  mov.f64 %sum, 0d0000000000000000;

next_term:
  setp.eq.u64 %skip, %depth, 0;
  @%skip bra add_bias;
  mov.u64 %address, %left;
  {load}
  mov.f64 %factor, %value;
  mov.u64 %address, %right;
  {load}
  fma.rn.f64 %sum, %factor, %value, %sum;
  add.u64 %left, %left, %left_stride;
  add.u64 %right, %right, %right_stride;
  sub.u64 %depth, %depth, 1;
  bra next_term;

add_bias:
  ld.param.u64 %address, [bias];
  setp.eq.u64 %skip, %address, 0;
  @%skip bra add_addend;
  mad.lo.u64 %address, %column, {bytes}, %address;
  {load}
  add.f64 %sum, %sum, %value;

add_addend:
  ld.param.u64 %address, [addend];
  setp.eq.u64 %skip, %address, 0;
  @%skip bra apply_relu;
  mad.lo.u64 %address, %index, {bytes}, %address;
  {load}
  add.f64 %sum, %sum, %value;

apply_relu:  // By a comparison, since max would drop a NaN.
  ld.param.u64 %flag, [has_relu];
  setp.eq.u64 %skip, %flag, 0;
  @%skip bra apply_gelu;
  setp.lt.f64 %is_negative, %sum, 0d0000000000000000;
  selp.f64 %sum, 0d0000000000000000, %sum, %is_negative;

apply_gelu:  // x (1 + tanh u) / 2 is x / (1 + 2^(-2 u log2 e)), where u = sqrt(2 / pi) (x + 0.044715 x^3).
  ld.param.u64 %flag, [has_gelu];
  setp.eq.u64 %skip, %flag, 0;
  @%skip bra write;
  mul.f64 %value, %sum, %sum;
  fma.rn.f64 %value, %value, 0d3FA6E4E26D4801F7, 0d3FF0000000000000;  // 0.044715, 1
  mul.f64 %value, %value, %sum;
  mul.f64 %value, %value, 0dC0026AEC21BCE75A;  // -2 sqrt(2 / pi) log2 e
  cvt.rn.f32.f64 %single, %value;
  ex2.approx.f32 %single, %single;
  cvt.f64.f32 %value, %single;
  add.f64 %value, %value, 0d3FF0000000000000;
  div.rn.f64 %sum, %sum, %value;

write:
  ld.param.u64 %address, [result];
  mad.lo.u64 %address, %index, {bytes}, %address;
  {store}
  add.u64 %index, %index, %step;
  bra next_element;

done:
  ret;
}}
)";

/// The part of the kernel that depends on the dtype.
struct Access {
  /// Sets %value from %address.
  std::string_view load;
  /// Writes %sum to %address.
  std::string_view store;
  int architecture = 75;
};

Access access_to(DType dtype) {
  switch (dtype) {
    case DType::F16:
      return {"ld.global.b16 %half, [%address]; cvt.f64.f16 %value, %half;",
              "cvt.rn.f16.f64 %half, %sum; st.global.b16 [%address], %half;"};
    case DType::BF16:
      return {
          "ld.global.u16 %word, [%address]; shl.b32 %word, %word, 16; cvt.f64.f32 %value, %word;",
          "cvt.rn.f32.f64 %single, %sum; cvt.rn.bf16.f32 %half, %single; st.global.b16 [%address], %half;",
          80};
    case DType::F64: return {"ld.global.f64 %value, [%address];", "st.global.f64 [%address], %sum;"};
    default:
      return {"ld.global.f32 %single, [%address]; cvt.f64.f32 %value, %single;",
              "cvt.rn.f32.f64 %single, %sum; st.global.f32 [%address], %single;"};
  }
}

}  // namespace

std::string fallback_ptx(DType dtype) {
  const Access access = access_to(dtype);
  return fmt::format(fmt::runtime(kKernel), fmt::arg("architecture", access.architecture),
                     fmt::arg("threads", kThreads), fmt::arg("bytes", size_of(dtype)),
                     fmt::arg("load", access.load), fmt::arg("store", access.store));
}

void Fallback::multiply(const Product& product, const Operands& operands) {
  const auto [left, right, bias, addend, result, batch, rows, columns, depth] = operands;
  const auto address = [](const void* pointer) { return std::bit_cast<int64_t>(pointer); };
  const auto bytes = static_cast<int64_t>(size_of(product.dtype));
  const int64_t count = batch * rows * columns;
  const int64_t left_row_stride = bytes * (product.transposes_left ? 1 : depth);
  const int64_t left_depth_stride = bytes * (product.transposes_left ? rows : 1);
  const int64_t right_column_stride = bytes * (product.transposes_right ? depth : 1);
  const int64_t right_depth_stride = bytes * (product.transposes_right ? 1 : columns);
  const int64_t has_relu = product.activation == Product::Activation::Relu ? 1 : 0;
  const int64_t has_gelu = product.activation == Product::Activation::GeluTanh ? 1 : 0;
  auto arguments = std::to_array({address(left), left_row_stride, left_depth_stride, address(right),
                                  right_column_stride, right_depth_stride, address(bias), address(addend),
                                  address(result), count, rows, columns, depth, has_relu, has_gelu});
  std::array<void*, arguments.size()> addresses{};
  std::ranges::transform(arguments, addresses.begin(), [](int64_t& argument) { return &argument; });
  const auto blocks = static_cast<unsigned>(std::min(count / kThreads + 1, kMostBlocks));
  context_.driver().start({.function = kernel_for(product.dtype),
                           .grid = {blocks, 1, 1},
                           .block = {kThreads, 1, 1},
                           .arguments = addresses.data()},
                          stream_);
}

void Fallback::finish(const Product& product, Operands operands) {
  operands.depth = 0;
  operands.addend = operands.result;
  multiply(product, operands);
}

FunctionHandle* Fallback::kernel_for(DType dtype) {
  Loaded& kernel = kernels_[dtype];
  if (kernel.function == nullptr) {
    kernel.module = load_image(context_, {.ptx = fallback_ptx(dtype)});
    context_.driver().get_function(&kernel.function, kernel.module.get(), "product");
  }
  return kernel.function;
}

}  // namespace ingot::runtime::cuda
