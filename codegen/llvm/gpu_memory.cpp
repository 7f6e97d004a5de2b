// A GPU's shared memory, and the instructions that fill and read it.

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include <unordered_set>

#include "codegen/llvm/gpu_emitter.h"
#include "runtime/cuda/code.h"
#include "tir/lower/gpu/kernel.h"

namespace ingot::codegen {
namespace {

using runtime::cuda::kBufferAlignment;
using tir::Expr;
using tir::Op;
namespace Intrinsic = llvm::Intrinsic;

/// One of NVPTX's address spaces.
constexpr unsigned kSharedMemory = 3;

int64_t room_for(const tir::Buffer& buffer) {
  const int64_t bytes = std::max<int64_t>(buffer->shape[0].integer(), 1) * runtime::size_of(buffer->dtype);
  return (bytes + kBufferAlignment - 1) / kBufferAlignment * kBufferAlignment;
}

Expr first_lane(const Expr& index) { return index.is(Op::Ramp) ? index.operand(0) : index; }

}  // namespace

int64_t GpuEmitter::dynamic_shared_bytes(const Phase& phase) {
  std::unordered_set<tir::Buffer> seen;
  int64_t bytes = 0;
  tir::visit(phase.body, [&](const tir::Stmt& statement) {
    const auto* allocate = statement.as<tir::Allocate>();
    if (allocate != nullptr && allocate->buffer->scope == "shared" && seen.insert(allocate->buffer).second)
      bytes += room_for(allocate->buffer);
  });
  return bytes > tir::Gpu::kMostStaticSharedBytes ? bytes : 0;
}

void GpuEmitter::declare_shared(const tir::Buffer& buffer) {
  if (buffers_.contains(buffer)) return;
  const bool is_dynamic = dynamic_shared_bytes(*phase_) > 0;
  auto* type = is_dynamic ? llvm::ArrayType::get(builder_.getInt8Ty(), 0)
                          : llvm::ArrayType::get(stored_type(buffer->dtype),
                                                 std::max<int64_t>(buffer->shape[0].integer(), 1));
  // The buffer's own name may be any text, which PTX would not take.
  const std::string name = is_dynamic ? "shared$dynamic" : fmt::format("shared${}", module_.global_size());
  llvm::GlobalVariable* array = module_.getNamedGlobal(name);
  if (array == nullptr) {
    array = new llvm::GlobalVariable(
        module_, type, false,
        is_dynamic ? llvm::GlobalValue::ExternalLinkage : llvm::GlobalValue::InternalLinkage,
        is_dynamic ? nullptr : llvm::UndefValue::get(type), name, nullptr, llvm::GlobalValue::NotThreadLocal,
        kSharedMemory);
    array->setAlignment(llvm::Align(kBufferAlignment));
  }
  buffers_[buffer] = builder_.CreateConstGEP1_64(builder_.getInt8Ty(), array, dynamic_end_);
  if (is_dynamic) dynamic_end_ += room_for(buffer);
}

/// Returns false if no instruction fits. A plain store is then as good.
bool GpuEmitter::emit_async_copy(const tir::Store& store) {
  const std::optional<tir::Copy> copy = tir::as_copy(store.value);
  const size_t bytes = store.value.lanes() * runtime::size_of(store.buffer->dtype);
  const auto is_run = [&](const Expr& index) {
    return index.lanes() == store.value.lanes() && (index.lanes() == 1 || is_contiguous(index));
  };
  if (!target_.gpu->has_async_copies() || store.buffer->scope != "shared" || store.mask || !copy ||
      !is_run(store.indices[0]) || !is_run(copy->index) || (bytes != 4 && bytes != 8 && bytes != 16)) {
    return false;
  }
  // The source's size says how much to read. The rest is filled with zeros.
  llvm::Value* is_present = value_of(tir::simplify(copy->is_present));
  llvm::Value* source = builder_.CreateSelect(is_present, emit_address(copy->source, first_lane(copy->index)),
                                              buffers_.at(copy->source));
  // Only the widest can pass by the first-level cache.
  builder_.CreateIntrinsic(
      bytes == 16  ? Intrinsic::nvvm_cp_async_cg_shared_global_16_s
      : bytes == 8 ? Intrinsic::nvvm_cp_async_ca_shared_global_8_s
                   : Intrinsic::nvvm_cp_async_ca_shared_global_4_s,
      {},
      {emit_address(store.buffer, first_lane(store.indices[0])), source,
       builder_.CreateSelect(is_present, builder_.getInt32(bytes), builder_.getInt32(0))});
  emitted_.clear();
  return true;
}

void GpuEmitter::emit_wait(const tir::Wait& wait) {
  if (!target_.gpu->has_async_copies()) return;
  builder_.CreateIntrinsic(Intrinsic::nvvm_cp_async_commit_group, {}, {});
  builder_.CreateIntrinsic(Intrinsic::nvvm_cp_async_wait_group, {}, {builder_.getInt32(wait.pending)});
}

llvm::Value* GpuEmitter::emit_load_matrices(const Expr& rows) {
  if (!rows.is(Op::Load) || rows.buffer()->scope != "shared" || !is_contiguous(rows.operand(0)))
    throw Error("on a GPU, load_matrices takes only a run of elements in shared memory");
  llvm::Value* address = emit_address(rows.buffer(), first_lane(rows.operand(0)));
  llvm::CallInst* matrices = builder_.CreateIntrinsic(Intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_b16,
                                                      {address->getType()}, {address});
  matrices->setConvergent();
  constexpr int kMatrices = 4;
  llvm::Value* words = llvm::PoisonValue::get(type_of({DType::U32, kMatrices}));
  for (int i = 0; i < kMatrices; ++i)
    words = builder_.CreateInsertElement(words, builder_.CreateExtractValue(matrices, i), i);
  return builder_.CreateBitCast(words, type_of(rows.type()));
}

/// Lowering for a GPU leaves only vectors that start on a multiple of their length.
llvm::Align GpuEmitter::alignment_of(const tir::Buffer& buffer, const Expr& index) const {
  const int64_t lanes = is_contiguous(index) ? index.lanes() : 1;
  return llvm::commonAlignment(llvm::Align(kBufferAlignment), lanes * runtime::size_of(buffer->dtype));
}

/// A constant term is added last and in 64 bits. It then becomes part of the instruction, and unrolled
/// accesses share one register.
llvm::Value* GpuEmitter::emit_address(const tir::Buffer& buffer, const Expr& index) {
  const bool is_offset = (index.is(Op::Add) || index.is(Op::Sub)) && index.operand(1).is_integer();
  if (!is_offset) return Emitter::emit_address(buffer, index);
  const int64_t offset = index.is(Op::Add) ? index.operand(1).integer() : -index.operand(1).integer();
  return builder_.CreateGEP(stored_type(buffer->dtype), emit_address(buffer, index.operand(0)),
                            builder_.getInt64(offset));
}

}  // namespace ingot::codegen
