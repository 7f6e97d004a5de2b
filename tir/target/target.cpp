#include "tir/target/target.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "tir/target/instructions.h"

namespace ingot::tir {
namespace {

// The multiprocessors are those of a T4, an A100, an A10, an L40, an H100, a B200 and an RTX 5090.
constexpr Gpu kGpus[] = {
    {75, 40, 64 << 10},   {80, 108, 164 << 10},  {86, 72, 100 << 10},   {89, 142, 100 << 10},
    {90, 132, 228 << 10}, {100, 148, 228 << 10}, {120, 170, 100 << 10},
};

}  // namespace

int64_t Gpu::mma_depth(DType dtype) const {
  if (dtype == DType::F32 && !allow_tf32) return 0;
  for (const MatrixInstruction& instruction : instructions_of(*this)) {
    if (instruction.op == Op::Mma && instruction.left == dtype) return instruction.depth;
  }
  return 0;
}

bool Target::has(std::string_view feature) const { return std::ranges::count(features, feature) != 0; }

std::string gpu_target_for(int capability) {
  const auto* later = std::ranges::upper_bound(kGpus, capability, {}, &Gpu::capability);
  if (later == std::begin(kGpus))
    throw Error("the GPU is sm_{}, and Ingot needs sm_{}", capability, later->capability);
  return fmt::format("cuda:sm_{}", std::prev(later)->capability);
}

Target find_gpu_target(const std::string& name) {
  std::string known;
  for (Gpu gpu : kGpus) {
    const std::string chip = fmt::format("sm_{}", gpu.capability);
    known += (known.empty() ? "cuda:" : ", cuda:") + chip;
    gpu.allow_tf32 = name == "cuda:" + chip + "+tf32";
    if (name != "cuda:" + chip && !gpu.allow_tf32) continue;
    if (gpu.allow_tf32 && gpu.mma_depth(DType::F32) == 0)
      throw Error("{} has no tensor cores for tf32: they came with sm_80", chip);
    return {.name = name, .triple = "nvptx64-nvidia-cuda", .cpu = chip, .gpu = gpu, .has_fma = true};
  }
  throw Error("\"{}\" is none of the GPU targets: {}, each with an optional +tf32", name, known);
}

}  // namespace ingot::tir
