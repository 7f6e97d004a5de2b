#include "tir/ir/gpu_axis.h"

namespace ingot::tir {

std::optional<GpuAxis> parse_gpu_axis(std::string_view name) {
  if (name == "vthread") return GpuAxis{GpuAxis::Level::Virtual, 0};
  if (name.empty() || name.back() < 'x' || name.back() > 'z') return std::nullopt;
  const int dimension = name.back() - 'x';
  name.remove_suffix(1);
  if (name == "blockIdx.") return GpuAxis{GpuAxis::Level::Block, dimension};
  if (name == "threadIdx.") return GpuAxis{GpuAxis::Level::Thread, dimension};
  if (name == "vthread.") return GpuAxis{GpuAxis::Level::Virtual, dimension};
  return std::nullopt;
}

bool is_bound_to(const For& loop, GpuAxis::Level level) {
  const std::optional<GpuAxis> axis = parse_gpu_axis(loop.thread);
  return loop.kind == LoopKind::Bound && axis && axis->level == level;
}

int dimension_of(const For& loop) {
  const std::optional<GpuAxis> axis = parse_gpu_axis(loop.thread);
  INGOT_ASSERT(axis, "loop \"{}\" is not bound", loop.var.name());
  return axis->dimension;
}

}  // namespace ingot::tir
