#include "codegen/gpu_kernel.h"

#include <llvm/IR/Module.h>

#include "codegen/llvm/gpu_emitter.h"
#include "codegen/llvm/machine.h"
#include "codegen/llvm/ptxas.h"
#include "runtime/cuda/code.h"
#include "runtime/cuda/product.h"
#include "tir/ir/traverse.h"
#include "vm/artifact/encoding.h"

namespace ingot::codegen {
namespace {

/// A name in PTX has no dots, and starts with a letter or an underscore.
std::string symbol_for(std::string name, size_t phase, size_t phases) {
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  if (name.empty() || std::isdigit(name[0]) != 0) name = "kernel_" + name;
  return phases == 1 ? name : fmt::format("{}${}", name, phase);
}

runtime::cuda::KernelCode describe(const std::string& symbol, const Phase& phase) {
  runtime::cuda::KernelCode code{
      symbol,
      {static_cast<uint32_t>(phase.threads[0]), static_cast<uint32_t>(phase.threads[1]),
       static_cast<uint32_t>(phase.threads[2])}};
  code.dynamic_shared_bytes = GpuEmitter::dynamic_shared_bytes(phase);
  tir::visit_exprs(phase.body, [&](const tir::Expr& expr) {
    if (expr.is(tir::Op::CheckedIndex)) code.may_fail = 1;
  });
  return code;
}

}  // namespace

CompiledKernel compile_gpu_kernel(const tir::Function& lowered, const tir::Target& target, bool keep_text) {
  CompiledKernel kernel{.plan = plan_gpu_launches(lowered)};
  if (kernel.plan.phases.empty()) return kernel;
  llvm::LLVMContext context;
  context.setDiscardValueNames(!keep_text);
  llvm::Module module(lowered.name, context);
  const Machine machine(target);
  machine.prepare(module);

  runtime::cuda::ModuleCode code;
  GpuEmitter emitter(module, target);
  for (const Phase& phase : kernel.plan.phases) {
    kernel.symbols.push_back(symbol_for(lowered.name, kernel.symbols.size(), kernel.plan.phases.size()));
    emitter.emit_phase(kernel.symbols.back(), kernel.plan, phase);
    code.kernels.push_back(describe(kernel.symbols.back(), phase));
  }
  machine.optimize(module);
  if (keep_text) llvm::raw_string_ostream(kernel.llvm_text) << module;
  code.ptx = machine.assembly_of(module);
  code.cubin = assemble_ptx(code.ptx, target.cpu);
  if (keep_text) kernel.assembly = code.ptx;
  kernel.object = vm::encode(code);
  return kernel;
}

std::optional<CompiledKernel> as_library_kernel(const tir::Function& program) {
  const auto* call = program.body.as<tir::Call>();
  if (call == nullptr || !runtime::cuda::parse_product(call->function)) return std::nullopt;
  if (program.parameters.empty()) throw Error("\"{}\" is called with no operands", call->function);
  // With an empty result there is no task, and so no call.
  const Phase phase{.tasks = tir::product(program.parameters.back()->shape), .scalars = program.sizes};
  return CompiledKernel{.plan = {program.sizes, program.parameters, {}, {phase}, {Step{}}},
                        .symbols = {call->function}};
}

std::string bundle_gpu_kernels(const std::vector<CompiledKernel>& kernels, const tir::Gpu& gpu) {
  runtime::cuda::Code code{gpu.capability};
  for (const CompiledKernel& kernel : kernels) {
    if (!kernel.object.empty())
      vm::decode(std::as_bytes(std::span(kernel.object)), code.modules.emplace_back());
  }
  return vm::encode(code);
}

}  // namespace ingot::codegen
