#include "codegen/llvm/machine.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "codegen/target.h"
#include "runtime/cpu_features.h"
#include "runtime/error.h"

namespace ingot::codegen {
namespace {

constexpr const char* kX86 = "x86_64-unknown-linux-gnu";
constexpr const char* kArm = "aarch64-unknown-linux-gnu";

// Registers for tiles, shared addresses, and invariants out of loops. Nothing here unrolls or vectorises.
constexpr const char* kPipeline =
    "function(sroa,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,reassociate,"
    "loop-mssa(licm),early-cse<memssa>,adce,simplifycfg)";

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

/// LLVM's strength reduction looks into a division by a variable, takes it to be unsafe to hoist, and so
/// sinks every address that depends on it into the innermost loop. It does not look behind a freeze.
void hide_divisions(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    const bool divides = instruction.getOpcode() == llvm::Instruction::UDiv ||
                         instruction.getOpcode() == llvm::Instruction::URem;
    if (!divides || llvm::isa<llvm::Constant>(instruction.getOperand(1))) continue;
    auto* frozen = new llvm::FreezeInst(&instruction, "", instruction.getNextNode()->getIterator());
    instruction.replaceUsesWithIf(frozen, [&](const llvm::Use& use) { return use.getUser() != frozen; });
  }
}

std::string emit(llvm::TargetMachine& machine, llvm::Module& module, llvm::CodeGenFileType kind) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  INGOT_ASSERT(!machine.addPassesToEmitFile(passes, stream, nullptr, kind),
               "LLVM cannot emit this kind of file");
  passes.run(module);
  return std::string(bytes);
}

}  // namespace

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

Machine::Machine(const tir::Target& target) {
  std::string features = target.triple == kX86 && target.vector_bytes == 64 ? "+evex512" : "";
  for (const std::string& feature : target.features) features += (features.empty() ? "+" : ",+") + feature;
  // PTX 7.8 is the first that knows all the GPU targets.
  if (target.gpu) features = "+ptx78";
  const std::string cpu = target.gpu ? target.cpu : baseline_cpu(target.triple);
  machine_.reset(back_end(target.triple)
                     .createTargetMachine(target.triple, cpu, features, {}, llvm::Reloc::PIC_, std::nullopt,
                                          llvm::CodeGenOptLevel::Default));
}

Machine::~Machine() = default;

void Machine::prepare(llvm::Module& module) const {
  module.setTargetTriple(machine_->getTargetTriple().str());
  module.setDataLayout(machine_->createDataLayout());
}

void Machine::optimize(llvm::Module& module) const {
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  INGOT_ASSERT(!llvm::verifyModule(module, &stream), "the generated code is not valid: {}", problems);

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graphs;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(machine_.get());
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graphs);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graphs, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, kPipeline));
  passes.run(module, modules);
  for (llvm::Function& function : module) hide_divisions(function);
}

std::string Machine::object_of(llvm::Module& module) const {
  return emit(*machine_, module, llvm::CodeGenFileType::ObjectFile);
}

std::string Machine::assembly_of(llvm::Module& module) const {
  return emit(*machine_, module, llvm::CodeGenFileType::AssemblyFile);
}

}  // namespace ingot::codegen
