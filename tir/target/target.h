#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/dtype.h"

namespace ingot::tir {

/// The model of an NVIDIA GPU.
struct Gpu {
  static constexpr int64_t kMostThreads = 1024;
  /// Along x, y and z.
  static constexpr std::array<int64_t, 3> kLargestBlock{1024, 1024, 64};
  static constexpr std::array<int64_t, 3> kLargestGrid{(int64_t{1} << 31) - 1, 65535, 65535};
  /// What a kernel may declare. More has to be asked for at each launch.
  static constexpr int64_t kMostStaticSharedBytes = 48 << 10;
  static constexpr int64_t kMostLocalBytes = 512 << 10;

  /// 80 for sm_80.
  int capability = 80;
  /// Those of a typical card. They steer the size of tiles, and nothing depends on their being right.
  int64_t multiprocessors = 108;
  int64_t multiprocessor_shared_bytes = 164 << 10;
  /// Whether f32 products may run on tensor cores, which round the operands to 10 bits of mantissa.
  bool allow_tf32 = false;

  /// The depth of one `mma` on operands of this dtype, or zero if tensor cores are not to take them.
  int64_t mma_depth(DType dtype) const;
  bool has_async_copies() const { return capability >= 80; }
  /// What a block can have on this GPU and on every later one, since those run the same artifact.
  int64_t most_shared_bytes() const { return (capability >= 80 ? 99 : 64) << 10; }
};

/// A processor: what LLVM calls it, and the model of it from which rules take their defaults.
/// `codegen::find_target` fills one in from a name.
struct Target {
  std::string name;
  std::string triple;
  std::string cpu;
  /// The instruction set extensions that the code may use, as LLVM spells them.
  std::vector<std::string> features;

  /// Set for a GPU, in which case the rest describes nothing but the 16 bytes that a thread loads at once.
  std::optional<Gpu> gpu;

  int vector_bytes = 16;
  int vector_registers = 16;
  /// Without it, a multiply-add takes a register for the product.
  bool has_fma = false;
  int64_t level1_bytes = 32 << 10;
  int64_t level2_bytes = 512 << 10;
  /// Whether the artifact also serves other CPUs, so that weights are best laid out as all of them can read.
  bool shares_weights = false;

  bool has(std::string_view feature) const;
  int lanes(DType dtype) const { return vector_bytes / static_cast<int>(runtime::size_of(dtype)); }
};

/// Takes "cuda:sm_80" and the like, with "+tf32" after it to allow that. Throws Error for any other name.
Target find_gpu_target(const std::string& name);
/// The name of the newest target that a GPU runs: "cuda:sm_86" for 87. Throws an Error if there is none.
std::string gpu_target_for(int capability);

}  // namespace ingot::tir
