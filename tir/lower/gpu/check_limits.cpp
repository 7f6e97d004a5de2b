#include <fmt/format.h>

#include <algorithm>

#include "tir/lower/gpu/kernel.h"
#include "tir/lower/gpu/passes.h"

namespace ingot::tir {
namespace {

void check_axis(const For& loop, const std::array<int64_t, GpuAxis::kDimensions>& limits,
                std::string_view hint) {
  const int64_t limit = limits[dimension_of(loop)];
  if (loop.extent.is_integer() && loop.extent.integer() > limit) {
    throw Error("loop \"{}\" has {} iterations, but {} may have only {}: {}", loop.var.name(),
                loop.extent.integer(), loop.thread, limit, hint);
  }
}

void check_memory(const std::vector<Buffer>& buffers, std::string_view what, int64_t limit) {
  int64_t total = 0;
  std::vector<std::string> parts;
  for (const Buffer& buffer : buffers) {
    const int64_t bytes = buffer->shape[0].integer() * static_cast<int64_t>(runtime::size_of(buffer->dtype));
    // Each starts where a vector may.
    total += (bytes + 15) / 16 * 16;
    parts.push_back(fmt::format("\"{}\" {}", buffer->name, bytes));
  }
  if (total > limit) {
    throw Error("{} takes {} bytes ({}), but may take only {}: use smaller tiles", what, total,
                fmt::join(parts, ", "), limit);
  }
}

void check_kernel(const Stmt& kernel, const Gpu& gpu) {
  std::vector<Buffer> shared;
  std::vector<Buffer> local;
  visit(kernel, [&](const Stmt& part) {
    if (const For* loop = as_bound(part, GpuAxis::Level::Block))
      check_axis(*loop, Gpu::kLargestGrid, "split it, or fuse it into the loop on blockIdx.x");
    if (const For* loop = as_bound(part, GpuAxis::Level::Thread))
      check_axis(*loop, Gpu::kLargestBlock, "bind it to threadIdx.x or .y");
    if (const auto* allocation = part.as<Allocate>()) {
      std::vector<Buffer>& buffers = is_thread_private(allocation->buffer) ? local : shared;
      if (std::ranges::count(buffers, allocation->buffer) == 0) buffers.push_back(allocation->buffer);
    }
  });
  check_memory(shared, "a GPU block's shared memory", gpu.most_shared_bytes());
  check_memory(local, "a GPU thread's local memory", Gpu::kMostLocalBytes);
}

void check_products(const Stmt& kernel, Gpu gpu) {
  // A schedule that asks for tf32 is a request too.
  gpu.allow_tf32 = true;
  visit_exprs(kernel, [&](const Expr& expr) {
    if (!expr.is(Op::Mma)) return;
    const Expr& right = expr.operand(1);
    const int64_t depth = int64_t{4} * right.lanes();
    if (depth > gpu.mma_depth(right.dtype())) {
      throw Error("sm_{} has no tensor core instruction of depth {} for {}", gpu.capability, depth,
                  runtime::name_of(right.dtype()));
    }
  });
}

}  // namespace

void check_limits(const Function& function, const Gpu& gpu) {
  for (const Stmt& kernel : statements_of(function.body)) {
    try {
      check_kernel(kernel, gpu);
      check_products(kernel, gpu);
    } catch (const Error& error) {
      throw Error("in \"{}\": {}", function.name, error.what());
    }
  }
}

}  // namespace ingot::tir
