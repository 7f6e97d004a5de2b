#include "codegen/llvm/machine.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/PassInfo.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>

#include "codegen/llvm/back_end.h"
#include "runtime/core/error.h"

namespace ingot::codegen {
namespace {

// Registers for tiles, shared addresses, and invariants out of loops. Nothing here unrolls or vectorises.
constexpr const char* kPipeline =
    "function(sroa,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,reassociate,"
    "loop-mssa(licm),early-cse<memssa>,adce,simplifycfg)";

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

/// With AVX, LLVM 19 splits a masked load that is wider than a register. If it then finds one part of the
/// mask to be all false, it may load that part whole. It finds nothing about a mask that comes from volatile
/// memory.
void hide_wide_masks(llvm::Function& function) {
  constexpr unsigned kRegisterBits = 256;
  constexpr unsigned kMaskOperand = 2;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* load = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (load == nullptr || load->getIntrinsicID() != llvm::Intrinsic::masked_load) continue;
    llvm::Value* mask = load->getArgOperand(kMaskOperand);
    if (llvm::isa<llvm::Constant>(mask) || load->getType()->getPrimitiveSizeInBits() <= kRegisterBits)
      continue;
    llvm::Type* type = llvm::VectorType::getInteger(llvm::cast<llvm::VectorType>(load->getType()));
    llvm::BasicBlock& entry = function.getEntryBlock();
    llvm::Value* slot = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
    llvm::IRBuilder<> builder(load);
    builder.CreateStore(builder.CreateSExt(mask, type), slot);
    load->setArgOperand(kMaskOperand,
                        builder.CreateIsNeg(builder.CreateLoad(type, slot, /*isVolatile=*/true)));
  }
}

/// Leaves out two passes that take half of the back end's time on x86, and gain nothing there: the emitter's
/// addresses already suit its instructions, and its cores reorder those themselves.
class BackEndPasses final : public llvm::legacy::PassManager {
 public:
  explicit BackEndPasses(const llvm::Triple& triple) : is_x86_(triple.isX86()) {}

  void add(llvm::Pass* pass) override {
    std::unique_ptr<llvm::Pass> owned(pass);
    const llvm::PassInfo* info = llvm::Pass::lookupPassInfo(pass->getPassID());
    const llvm::StringRef name = info != nullptr ? info->getPassArgument() : "";
    if (!is_x86_ || (name != "loop-reduce" && name != "post-RA-sched")) PassManager::add(owned.release());
  }

 private:
  bool is_x86_;
};

std::string emit(llvm::TargetMachine& machine, llvm::Module& module, llvm::CodeGenFileType kind) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  BackEndPasses passes(machine.getTargetTriple());
  INGOT_ASSERT(!machine.addPassesToEmitFile(passes, stream, nullptr, kind),
               "LLVM cannot emit this kind of file");
  passes.run(module);
  return std::string(bytes);
}

}  // namespace

Machine::Machine(const tir::Target& target) {
  const auto [cpu, features] = subtarget_of(target);
  // Setting one up takes as long as a small kernel does, so each thread keeps its latest.
  thread_local std::shared_ptr<llvm::TargetMachine> latest;
  if (!latest || latest->getTargetTriple().str() != target.triple || latest->getTargetCPU() != cpu ||
      latest->getTargetFeatureString() != features) {
    latest.reset(back_end(target.triple)
                     .createTargetMachine(target.triple, cpu, features, {}, llvm::Reloc::PIC_, std::nullopt,
                                          llvm::CodeGenOptLevel::Default));
  }
  machine_ = latest;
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
  const llvm::MCSubtargetInfo& cpu = *machine_->getMCSubtargetInfo();
  const bool has_masks_in_vectors =
      machine_->getTargetTriple().isX86() && cpu.checkFeatures("+avx") && !cpu.checkFeatures("+avx512f");
  for (llvm::Function& function : module) {
    hide_divisions(function);
    if (has_masks_in_vectors) hide_wide_masks(function);
  }
}

std::string Machine::object_of(llvm::Module& module) const {
  return emit(*machine_, module, llvm::CodeGenFileType::ObjectFile);
}

std::string Machine::assembly_of(llvm::Module& module) const {
  return emit(*machine_, module, llvm::CodeGenFileType::AssemblyFile);
}

}  // namespace ingot::codegen
