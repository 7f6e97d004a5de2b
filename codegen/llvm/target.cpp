// The processors that there is a back end for, and the model of each.

#include "codegen/target.h"

#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "codegen/llvm/back_end.h"
#include "runtime/core/error.h"
#include "runtime/cpu/cpu_features.h"

namespace ingot::codegen {
namespace {

constexpr const char* kX86 = "x86_64-unknown-linux-gnu";
constexpr const char* kArm = "aarch64-unknown-linux-gnu";

std::unique_ptr<llvm::MCSubtargetInfo> describe(const std::string& triple, const std::string& cpu) {
  return std::unique_ptr<llvm::MCSubtargetInfo>(back_end(triple).createMCSubtargetInfo(triple, cpu, ""));
}

std::string baseline_cpu(const std::string& triple) { return triple == kX86 ? "x86-64" : "generic"; }

/// Only what the runtime can check for is ever enabled, so that no artifact meets an illegal instruction.
std::vector<std::string> usable_features(const tir::Target& target) {
  const auto cpu = describe(target.triple, target.cpu);
  std::vector<std::string> features;
  for (const llvm::SubtargetFeatureKV& feature : cpu->getAllProcessorFeatures()) {
    if (std::ranges::count(runtime::known_cpu_features(), feature.Key) == 0) continue;
    if (target.name == "native" ? runtime::host_has_feature(feature.Key) : cpu->hasFeature(feature.Value)) {
      features.emplace_back(feature.Key);
    }
  }
  return features;
}

void model_processor(tir::Target& target) {
  const bool is_arm = target.triple == kArm;
  const bool has_avx512 = target.has("avx512f") && target.has("avx512vl") && target.has("avx512bw");
  target.vector_bytes = has_avx512 ? 64 : target.has("avx2") ? 32 : 16;
  target.vector_registers = has_avx512 || is_arm ? 32 : 16;
  target.has_fma = is_arm || target.has("fma");
  if (has_avx512) target.level2_bytes = 1 << 20;
  if (target.name != "native") return;
  if (const int64_t bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0) target.level1_bytes = bytes;
  if (const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) target.level2_bytes = bytes;
}

}  // namespace

const llvm::Target& back_end(const std::string& triple) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  INGOT_ASSERT(target != nullptr, "{}", error);
  return *target;
}

Subtarget subtarget_of(const tir::Target& target) {
  // LLVM 19 knows no later GPU than sm_90, which came with PTX 7.8. Later ones assemble that.
  if (target.gpu) return {fmt::format("sm_{}", std::min(target.gpu->capability, 90)), "+ptx78"};
  std::string features = target.triple == kX86 && target.vector_bytes == 64 ? "+evex512" : "";
  for (const std::string& feature : target.features) features += (features.empty() ? "+" : ",+") + feature;
  return {baseline_cpu(target.triple), features};
}

tir::Target find_target(const std::string& name) {
  if (name.starts_with("cuda")) return tir::find_gpu_target(name);
  tir::Target target{.name = name, .cpu = name};
  if (name == "native") {
    target.triple = llvm::Triple(llvm::sys::getProcessTriple()).isAArch64() ? kArm : kX86;
    target.cpu = llvm::sys::getHostCPUName();
  } else if (name == "aarch64") {
    target.triple = kArm;
    target.cpu = baseline_cpu(kArm);
  } else if (describe(kX86, "")->isCPUStringValid(name)) {
    target.triple = kX86;
  } else if (describe(kArm, "")->isCPUStringValid(name)) {
    target.triple = kArm;
  } else {
    throw Error(
        "unknown target \"{}\": use native, x86-64-v2, x86-64-v3, x86-64-v4, aarch64, an LLVM CPU name, or "
        "cuda:sm_80 and the like",
        name);
  }
  target.features = usable_features(target);
  model_processor(target);
  return target;
}

}  // namespace ingot::codegen
