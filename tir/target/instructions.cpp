#include "tir/target/instructions.h"

#include <algorithm>
#include <iterator>

namespace ingot::tir {
namespace {

using enum DType;

constexpr MatrixInstruction kInstructions[] = {
    {"avx512vnni", U8, I8, 1, 16, 4, Op::DotMixedBytes, "llvm.x86.avx512.vpdpbusd.512"},
    {"avx512vnni", U8, I8, 1, 8, 4, Op::DotMixedBytes, "llvm.x86.avx512.vpdpbusd.256"},
    {"avx512vnni", U8, I8, 1, 4, 4, Op::DotMixedBytes, "llvm.x86.avx512.vpdpbusd.128"},
    {"avxvnni", U8, I8, 1, 8, 4, Op::DotMixedBytes, "llvm.x86.avx512.vpdpbusd.256"},
    {"avxvnni", U8, I8, 1, 4, 4, Op::DotMixedBytes, "llvm.x86.avx512.vpdpbusd.128"},
    {"dotprod", I8, I8, 1, 4, 4, Op::DotBytes, "llvm.aarch64.neon.sdot"},
    {"i8mm", I8, I8, 2, 2, 8, Op::DotBytes, "llvm.aarch64.neon.smmla"},
    // The sums of pairs saturate at 16 bits, which 255 * (64 + 64) does not reach.
    {"avx512bw", U8, I8, 1, 16, 4, Op::DotBytePairs, "llvm.x86.avx512.pmaddubs.w.512", false, 3, 64},
    {"avx2", U8, I8, 1, 8, 4, Op::DotBytePairs, "llvm.x86.avx2.pmadd.ub.sw", false, 2, 64},
    {"ssse3", U8, I8, 1, 4, 4, Op::DotBytePairs, "llvm.x86.ssse3.pmadd.ub.sw.128", false, 1.5, 64},
    {"avx512vnni", I16, I16, 1, 16, 2, Op::DotShorts, "llvm.x86.avx512.vpdpwssd.512"},
    {"avx512vnni", I16, I16, 1, 8, 2, Op::DotShorts, "llvm.x86.avx512.vpdpwssd.256"},
    {"avx512vnni", I16, I16, 1, 4, 2, Op::DotShorts, "llvm.x86.avx512.vpdpwssd.128"},
    {"avxvnni", I16, I16, 1, 8, 2, Op::DotShorts, "llvm.x86.avx512.vpdpwssd.256"},
    {"avxvnni", I16, I16, 1, 4, 2, Op::DotShorts, "llvm.x86.avx512.vpdpwssd.128"},
    {"avx512bw", I16, I16, 1, 16, 2, Op::DotShorts, "llvm.x86.avx512.pmaddw.d.512", false, 2},
    {"avx2", I16, I16, 1, 8, 2, Op::DotShorts, "llvm.x86.avx2.pmadd.wd", false, 1.3},
    {"sse2", I16, I16, 1, 4, 2, Op::DotShorts, "llvm.x86.sse2.pmadd.wd", false},
    {"avx512bf16", BF16, BF16, 1, 16, 2, Op::DotBFloats, "llvm.x86.avx512bf16.dpbf16ps.512"},
    {"avx512bf16", BF16, BF16, 1, 8, 2, Op::DotBFloats, "llvm.x86.avx512bf16.dpbf16ps.256"},
    {"avx512bf16", BF16, BF16, 1, 4, 2, Op::DotBFloats, "llvm.x86.avx512bf16.dpbf16ps.128"},
    {"bf16", BF16, BF16, 1, 4, 2, Op::DotBFloats, "llvm.aarch64.neon.bfdot"},
    {"bf16", BF16, BF16, 2, 2, 4, Op::DotBFloats, "llvm.aarch64.neon.bfmmla"},

    {"sm_80", F16, F16, 16, 8, 16, Op::Mma, "llvm.nvvm.mma.m16n8k16.row.col.f32.f32"},
    {"sm_75", F16, F16, 16, 8, 8, Op::Mma, "llvm.nvvm.mma.m16n8k8.row.col.f32.f32"},
    {"sm_80", BF16, BF16, 16, 8, 16, Op::Mma, "llvm.nvvm.mma.m16n8k16.row.col.bf16"},
    {"sm_80", F32, F32, 16, 8, 8, Op::Mma, "llvm.nvvm.mma.m16n8k8.row.col.tf32"},
    {"sm_80", I8, I8, 16, 8, 32, Op::Mma, "llvm.nvvm.mma.m16n8k32.row.col.s8"},
    {"sm_80", U8, I8, 16, 8, 32, Op::Mma, "llvm.nvvm.mma.m16n8k32.row.col.u8.s8"},
    {"sm_80", I8, U8, 16, 8, 32, Op::Mma, "llvm.nvvm.mma.m16n8k32.row.col.s8.u8"},
    {"sm_80", U8, U8, 16, 8, 32, Op::Mma, "llvm.nvvm.mma.m16n8k32.row.col.u8"},
    // LLVM 19 has no intrinsics for these.
    {"sm_61", U8, I8, 1, 1, 4, Op::ReduceAdd, "dp4a.u32.s32"},
    {"sm_61", I8, I8, 1, 1, 4, Op::ReduceAdd, "dp4a.s32.s32"},
    {"sm_61", U8, U8, 1, 1, 4, Op::ReduceAdd, "dp4a.u32.u32"},
    {"sm_61", I8, U8, 1, 1, 4, Op::ReduceAdd, "dp4a.s32.u32"},
};

template <typename Test>
std::vector<MatrixInstruction> instructions_with(Test has_feature) {
  std::vector<MatrixInstruction> found;
  std::ranges::copy_if(kInstructions, std::back_inserter(found), has_feature, &MatrixInstruction::feature);
  return found;
}

}  // namespace

Fragment MatrixInstruction::fragment(int lines, DType dtype) const {
  return {lines / Fragment::kLines, depth * static_cast<int>(runtime::size_of(dtype)) / kPieceBytes};
}

std::optional<MatrixInstruction> find_mma(DType left, DType right, int64_t depth) {
  for (const MatrixInstruction& row : kInstructions) {
    if (row.op == Op::Mma && row.left == left && row.right == right && row.depth == depth) return row;
  }
  return std::nullopt;
}

std::vector<MatrixInstruction> instructions_of(const Target& target) {
  if (target.gpu) return instructions_of(*target.gpu);
  return instructions_with([&](std::string_view feature) { return target.has(feature); });
}

std::vector<MatrixInstruction> instructions_of(const Gpu& gpu) {
  return instructions_with([&](std::string_view feature) {
    return feature.starts_with("sm_") && std::stoi(std::string(feature.substr(3))) <= gpu.capability;
  });
}

}  // namespace ingot::tir
