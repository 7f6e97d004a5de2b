#pragma once

#include <optional>
#include <string_view>

#include "tir/ir/stmt.h"

namespace ingot::tir {

/// What a loop can be bound to.
struct GpuAxis {
  enum class Level : uint8_t {
    Block,    ///< "blockIdx.x" and so on.
    Thread,   ///< "threadIdx.x" and so on.
    Virtual,  ///< "vthread": iterations that one thread interleaves.
  };
  static constexpr int kDimensions = 3;

  Level level;
  /// 0 for x, 1 for y, 2 for z.
  int dimension;
};

std::optional<GpuAxis> parse_gpu_axis(std::string_view name);
bool is_bound_to(const For& loop, GpuAxis::Level level);
/// The dimension of a bound loop's axis.
int dimension_of(const For& loop);

/// Whether each GPU thread has a copy of its own.
inline bool is_thread_private(const Buffer& buffer) {
  return buffer->scope != "global" && buffer->scope != "shared";
}

}  // namespace ingot::tir
