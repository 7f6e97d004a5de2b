#include "codegen/kernel.h"

#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "codegen/gpu_kernel.h"
#include "codegen/llvm/cpu_emitter.h"
#include "codegen/llvm/machine.h"

namespace ingot::codegen {

CompiledKernel compile_kernel(const tir::Function& lowered, const tir::Target& target, bool keep_text) {
  if (target.gpu) return compile_gpu_kernel(lowered, target, keep_text);
  CompiledKernel kernel{.plan = plan_launches(lowered)};
  llvm::LLVMContext context;
  context.setDiscardValueNames(!keep_text);
  llvm::Module module(lowered.name, context);
  const Machine machine(target);
  machine.prepare(module);

  CpuEmitter emitter(module, target);
  for (const Phase& phase : kernel.plan.phases) {
    const bool is_alone = kernel.plan.phases.size() == 1;
    kernel.symbols.push_back(is_alone ? lowered.name
                                      : fmt::format("{}.{}", lowered.name, kernel.symbols.size()));
    emitter.emit_phase(kernel.symbols.back(), kernel.plan, phase);
  }
  machine.optimize(module);
  if (keep_text) {
    llvm::raw_string_ostream(kernel.llvm_text) << module;
    kernel.assembly = machine.assembly_of(*llvm::CloneModule(module));
  }
  kernel.object = machine.object_of(module);
  return kernel;
}

}  // namespace ingot::codegen
