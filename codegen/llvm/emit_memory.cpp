// Loads, stores and allocations.

#include <llvm/IR/Module.h>

#include "codegen/llvm/emitter.h"

namespace ingot::codegen {
namespace {

using tir::Expr;
using tir::Op;

const Expr& first_lane(const Expr& contiguous) {
  return contiguous.lanes() == 1 ? contiguous : contiguous.operand(0);
}

/// The terms of a sum that come from data, and the others.
struct Terms {
  explicit Terms(const Expr& sum) { add(sum); }

  void add(const Expr& term) {
    if (term.is(Op::Add) && term->touches_data) {
      for (const Expr& operand : term.operands()) add(operand);
      return;
    }
    Expr& total = term->touches_data ? from_data : known;
    total = total ? total + term : term;
  }

  Expr from_data;
  Expr known;
};

}  // namespace

bool Emitter::is_contiguous(const Expr& index) {
  return index.lanes() == 1 || (index.is(Op::Ramp) && index.operand(1).is_integer(1));
}

llvm::Type* Emitter::stored_type(tir::Type type) {
  return type_of({type.dtype == DType::Bool ? DType::U8 : type.dtype, type.lanes});
}

llvm::Value* Emitter::address_of(const tir::Buffer& buffer, llvm::Value* index) {
  // Not marked in-bounds: a prefetch, or the first lane of a masked access, may lie outside the buffer.
  return builder_.CreateGEP(stored_type(buffer->dtype), buffers_.at(buffer), index);
}

llvm::Value* Emitter::emit_address(const tir::Buffer& buffer, const Expr& index) {
  const Terms terms(index);
  if (target_.gpu || !terms.from_data || !terms.known) return address_of(buffer, emit(index));
  // In a look-up in one row of a table, the row's address can then leave the loop.
  llvm::Value* row = address_of(buffer, emit(terms.known));
  return builder_.CreateGEP(stored_type(buffer->dtype), row, emit(terms.from_data));
}

llvm::Align Emitter::alignment_of(const tir::Buffer& buffer, const Expr&) const {
  return llvm::Align(runtime::size_of(buffer->dtype));
}

llvm::Value* Emitter::emit_lane(const Expr& index, int lane) {
  if (index.is(Op::Ramp)) return emit(index.operand(0) + index.operand(1) * lane);
  return builder_.CreateExtractElement(emit(index), lane);
}

llvm::Value* Emitter::stand_in(llvm::Constant* value) {
  llvm::Value*& global = stand_ins_[value];
  if (global == nullptr) {
    global = new llvm::GlobalVariable(module_, value->getType(), true, llvm::GlobalValue::PrivateLinkage,
                                      value, "padding");
  }
  return global;
}

llvm::Value* Emitter::emit_load(const Expr& load, const Expr& mask, llvm::Constant* otherwise) {
  const tir::Buffer& buffer = load.buffer();
  const Expr& index = load.operand(0);
  llvm::Type* type = stored_type(load.type());
  llvm::Constant* zero = llvm::Constant::getNullValue(type);
  const llvm::Align alignment = alignment_of(buffer, index);
  llvm::Value* value = nullptr;
  if (!is_contiguous(index) && mask) {
    value = builder_.CreateMaskedGather(type, address_of(buffer, emit(index)), alignment,
                                        emit(tir::broadcast(mask, index.lanes())), zero);
  } else if (!is_contiguous(index)) {
    // Lane by lane: gather instructions are no faster, and on some processors much slower.
    value = zero;
    for (int lane = 0; lane < index.lanes(); ++lane) {
      llvm::Value* element = builder_.CreateAlignedLoad(
          type->getScalarType(), address_of(buffer, emit_lane(index, lane)), alignment);
      value = builder_.CreateInsertElement(value, element, lane);
    }
  } else if (mask && mask.lanes() > 1) {
    value =
        builder_.CreateMaskedLoad(type, emit_address(buffer, first_lane(index)), alignment, emit(mask), zero);
  } else {
    llvm::Value* address = emit_address(buffer, first_lane(index));
    // Choosing between two addresses takes no branch and no masked instruction.
    if (mask)
      address = builder_.CreateSelect(emit(mask), address, stand_in(otherwise != nullptr ? otherwise : zero));
    value = builder_.CreateAlignedLoad(type, address, alignment);
  }
  return buffer->dtype == DType::Bool ? builder_.CreateIsNotNull(value) : value;
}

void Emitter::emit_store(const tir::Store& store) {
  const Expr& index = store.indices[0];
  const llvm::Align alignment = alignment_of(store.buffer, index);
  stored_ = store.buffer;
  llvm::Value* value = value_of(tir::broadcast(store.value, index.lanes()));
  stored_ = {};
  if (store.buffer->dtype == DType::Bool)
    value = builder_.CreateZExt(value, stored_type({DType::Bool, index.lanes()}));
  if (store.mask && store.mask.lanes() == 1) {
    emit_branch({store.mask, tir::Store{store.buffer, store.indices, store.value}});
  } else if (is_contiguous(index)) {
    llvm::Value* address = emit_address(store.buffer, first_lane(index));
    if (store.mask) {
      builder_.CreateMaskedStore(value, address, alignment, emit(store.mask));
    } else {
      builder_.CreateAlignedStore(value, address, alignment);
    }
  } else if (store.mask) {
    builder_.CreateMaskedScatter(value, address_of(store.buffer, emit(index)), alignment, emit(store.mask));
  } else {
    for (int lane = 0; lane < index.lanes(); ++lane) {
      builder_.CreateAlignedStore(builder_.CreateExtractElement(value, lane),
                                  address_of(store.buffer, emit_lane(index, lane)), alignment);
    }
  }
}

void Emitter::emit_allocate(const tir::Allocate& allocate) {
  const tir::Buffer& buffer = allocate.buffer;
  if (const auto found = phase_->scratch_offsets.find(buffer); found != phase_->scratch_offsets.end()) {
    buffers_[buffer] =
        builder_.CreateGEP(builder_.getInt8Ty(), scratch_, value_of(found->second), buffer->name);
  } else if (!buffers_.contains(buffer)) {
    // In the entry block, where LLVM looks for what it can keep in registers.
    llvm::BasicBlock& entry = builder_.GetInsertBlock()->getParent()->getEntryBlock();
    auto* type = llvm::ArrayType::get(stored_type(buffer->dtype), buffer->shape[0].integer());
    llvm::AllocaInst* slot =
        llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type, nullptr, buffer->name);
    slot->setAlignment(llvm::Align(target_.vector_bytes));
    buffers_[buffer] = slot;
  }
  emit(allocate.body);
}

}  // namespace ingot::codegen
