// GPU kernels: their parameters and threads.

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "codegen/llvm/gpu_emitter.h"
#include "codegen/narrow_indices.h"
#include "runtime/cuda/code.h"
#include "tir/ir/traverse.h"

namespace ingot::codegen {
namespace {

using runtime::cuda::kBufferAlignment;
using tir::Expr;
namespace Intrinsic = llvm::Intrinsic;

/// One of NVPTX's address spaces.
constexpr unsigned kGlobalMemory = 1;
/// A kernel's parameters may take 4 KiB.
constexpr size_t kMostParameters = 512;

void annotate(llvm::Function* kernel, const std::string& key, int64_t value) {
  llvm::LLVMContext& context = kernel->getContext();
  llvm::Metadata* fields[] = {
      llvm::ValueAsMetadata::get(kernel), llvm::MDString::get(context, key),
      llvm::ValueAsMetadata::get(llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), value))};
  kernel->getParent()
      ->getOrInsertNamedMetadata("nvvm.annotations")
      ->addOperand(llvm::MDNode::get(context, fields));
}

}  // namespace

void GpuEmitter::emit_phase(const std::string& symbol, const LaunchPlan& plan, const Phase& phase) {
  phase_ = &phase;
  const std::vector<tir::Buffer> buffers = plan.buffers();
  llvm::Argument* argument = declare(symbol, buffers)->arg_begin();
  buffers_.clear();
  dynamic_end_ = 0;
  for (const tir::Buffer& buffer : buffers) buffers_[buffer] = argument++;
  for (const tir::Var& scalar : phase.scalars) variables_[scalar] = argument++;
  status_ = builder_.CreateAlloca(builder_.getInt32Ty());
  builder_.CreateStore(builder_.getInt32(0), status_);
  find_place();
  emit(phase.body);
  report_failure(argument, argument + 1);
  builder_.CreateRetVoid();
}

llvm::Function* GpuEmitter::declare(const std::string& symbol, const std::vector<tir::Buffer>& buffers) {
  std::vector<llvm::Type*> parameters(buffers.size(), builder_.getPtrTy(kGlobalMemory));
  parameters.insert(parameters.end(), phase_->scalars.size(), builder_.getInt64Ty());
  parameters.insert(parameters.end(), {builder_.getPtrTy(kGlobalMemory), builder_.getInt64Ty()});
  if (parameters.size() > kMostParameters)
    throw Error("kernel \"{}\" has {} operands, and a GPU takes {}", symbol, parameters.size(),
                kMostParameters);
  auto* kernel = llvm::Function::Create(llvm::FunctionType::get(builder_.getVoidTy(), parameters, false),
                                        llvm::Function::ExternalLinkage, symbol, module_);
  kernel->addFnAttr(llvm::Attribute::NoUnwind);
  annotate(kernel, "kernel", 1);
  // With these, ptxas knows how many registers a thread may have, and uses them all rather than spill.
  for (size_t i = 0; i < phase_->threads.size(); ++i)
    annotate(kernel, fmt::format("reqntid{}", "xyz"[i]), phase_->threads[i]);
  annotate(kernel, "minctasm", 1);

  const std::vector<tir::Access> accesses = tir::accesses_of(phase_->body);
  const bool has_barrier = tir::contains<tir::Barrier>(phase_->body);
  for (size_t i = 0; i < buffers.size(); ++i) {
    llvm::Argument* argument = kernel->getArg(i);
    argument->addAttr(llvm::Attribute::getWithAlignment(module_.getContext(), llvm::Align(kBufferAlignment)));
    const bool is_written = std::ranges::any_of(accesses, [&](const tir::Access& access) {
      return access.buffer == buffers[i] && access.kind == tir::Access::Kind::Write;
    });
    // Both together send loads through the read-only cache. But NoAlias also denies that other threads write
    // the buffer, so LLVM would move its accesses across barriers.
    if (!is_written) argument->addAttr(llvm::Attribute::ReadOnly);
    if (!is_written || !has_barrier) argument->addAttr(llvm::Attribute::NoAlias);
  }
  builder_.SetInsertPoint(llvm::BasicBlock::Create(module_.getContext(), "entry", kernel));
  return kernel;
}

void GpuEmitter::find_place() {
  const auto read = [&](Intrinsic::ID special_register, int64_t extent) {
    llvm::CallInst* value = builder_.CreateIntrinsic(special_register, {}, {});
    value->addRangeRetAttr(llvm::ConstantRange(llvm::APInt(32, 0), llvm::APInt(32, extent)));
    return value;
  };
  constexpr Intrinsic::ID kThreadRegisters[] = {Intrinsic::nvvm_read_ptx_sreg_tid_x,
                                                Intrinsic::nvvm_read_ptx_sreg_tid_y,
                                                Intrinsic::nvvm_read_ptx_sreg_tid_z};
  const int64_t most_tasks =
      std::clamp<int64_t>(analyzer_.bounds(phase_->tasks).max, 1, runtime::cuda::kMostTasks);
  llvm::Value* rest = read(Intrinsic::nvvm_read_ptx_sreg_ctaid_x, most_tasks);
  for (size_t i = 0; i < block_place_.size(); ++i) {
    thread_place_[i] =
        builder_.CreateZExt(read(kThreadRegisters[i], phase_->threads[i]), builder_.getInt64Ty());
    // The kernel runs, so each extent is positive and has 31 bits at most.
    llvm::Value* extent = builder_.CreateTrunc(value_of(phase_->grid[i]), builder_.getInt32Ty());
    const bool is_outermost = std::all_of(phase_->grid.begin() + i + 1, phase_->grid.end(),
                                          [](const Expr& outer) { return outer.is_integer(1); });
    llvm::Value* next = is_outermost ? builder_.getInt32(0) : builder_.CreateUDiv(rest, extent);
    llvm::Value* place = is_outermost ? rest : builder_.CreateURem(rest, extent);
    block_place_[i] = builder_.CreateZExt(place, builder_.getInt64Ty());
    rest = next;
  }
}

/// In a kernel with no checks the status is the constant zero, and all this folds away.
void GpuEmitter::report_failure(llvm::Value* word, llvm::Value* tag) {
  llvm::Value* status = builder_.CreateLoad(builder_.getInt32Ty(), status_);
  llvm::BasicBlock* failed = new_block("failed");
  llvm::BasicBlock* end = new_block("end");
  builder_.CreateCondBr(builder_.CreateIsNotNull(status), failed, end);
  builder_.SetInsertPoint(failed);
  builder_.CreateAtomicCmpXchg(word, builder_.getInt64(0),
                               builder_.CreateAdd(tag, builder_.CreateZExt(status, tag->getType())), {},
                               llvm::AtomicOrdering::Monotonic, llvm::AtomicOrdering::Monotonic);
  builder_.CreateBr(end);
  builder_.SetInsertPoint(end);
}

bool GpuEmitter::emit_specially(const tir::Stmt& statement) {
  const auto* loop = statement.as<tir::For>();
  const auto* let = statement.as<tir::Let>();
  const auto* allocate = statement.as<tir::Allocate>();
  if (loop != nullptr && loop->kind == tir::LoopKind::Bound) {
    emit_bound_loop(*loop);
  } else if (loop != nullptr && fits_32_bits(loop->extent, analyzer_)) {
    emit_loop(*loop, builder_.getInt32(0), value_of(tir::cast(DType::I32, loop->extent)));
  } else if (let != nullptr && fits_32_bits(let->value, analyzer_)) {
    variables_[let->var] = value_of(let->value);
    const tir::Bounds bounds = analyzer_.bounds(let->value);
    const tir::Analyzer::Scope scope(analyzer_);
    analyzer_.assume((let->var >= bounds.min) & (let->var <= bounds.max));
    emit(let->body);
  } else if (allocate != nullptr && allocate->buffer->scope == "shared") {
    declare_shared(allocate->buffer);
    emit(allocate->body);
  } else if (statement.as<tir::Barrier>() != nullptr) {
    builder_.CreateIntrinsic(Intrinsic::nvvm_barrier0, {}, {});
  } else if (const auto* wait = statement.as<tir::Wait>()) {
    emit_wait(*wait);
  } else if (const auto* store = statement.as<tir::Store>()) {
    return store->is_async && emit_async_copy(*store);
  } else if (const auto* call = statement.as<tir::Call>()) {
    throw Error("\"{}\" is a C function, which a GPU cannot call", call->function);
  } else {
    // Other warps hide a load's latency, so a prefetch is dropped.
    return statement.as<tir::Prefetch>() != nullptr;
  }
  return true;
}

void GpuEmitter::emit_bound_loop(const tir::For& loop) {
  const bool is_block = tir::is_bound_to(loop, tir::GpuAxis::Level::Block);
  variables_[loop.var] = (is_block ? block_place_ : thread_place_)[tir::dimension_of(loop)];
  const tir::Analyzer::Scope scope(analyzer_);
  analyzer_.bind(loop.var, loop.extent);
  analyzer_.assume(loop.var < runtime::cuda::kMostTasks);
  emit(loop.body);
}

}  // namespace ingot::codegen
