// Loads, stores and allocations.

#include <llvm/IR/Module.h>

#include <map>

#include "codegen/llvm/emitter.h"
#include "tir/ir/traverse.h"

namespace ingot::codegen {
namespace {

using tir::Expr;
using tir::Op;

const Expr& first_lane(const Expr& contiguous) {
  return contiguous.lanes() == 1 ? contiguous : contiguous.operand(0);
}

/// Lists the terms of a sum, each with whether it is subtracted.
void collect_terms(const Expr& sum, bool is_negated, std::vector<std::pair<Expr, bool>>& terms) {
  if (sum.is(Op::Add) || sum.is(Op::Sub)) {
    collect_terms(sum.operand(0), is_negated, terms);
    collect_terms(sum.operand(1), is_negated != sum.is(Op::Sub), terms);
  } else {
    terms.emplace_back(sum, is_negated);
  }
}

bool has_short_stride(const Expr& index) {
  constexpr int64_t kLongest = 4;
  return index.is(Op::Ramp) && index.operand(1).is_integer() && index.operand(1).integer() > 1 &&
         index.operand(1).integer() <= kLongest;
}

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

/// The address is built up from the terms that change least often, so that each part can leave the loops that
/// it does not depend on. The constant comes last: an instruction takes it for free, and unrolled code shares
/// the rest.
llvm::Value* Emitter::emit_address(const tir::Buffer& buffer, const Expr& index) {
  if (target_.gpu) return address_of(buffer, emit(index));
  std::vector<std::pair<Expr, bool>> terms;
  collect_terms(index, false, terms);
  std::map<size_t, llvm::Value*> by_depth;
  for (const auto& [term, is_negated] : terms) {
    size_t depth = bound_.size() + (term.is_integer() ? 2 : term->touches_data ? 1 : 0);
    while (depth > 0 && depth <= bound_.size() && !uses(term, bound_[depth - 1])) --depth;
    llvm::Value* value = is_negated ? builder_.CreateNeg(emit(term)) : emit(term);
    llvm::Value*& sum = by_depth[depth];
    sum = sum != nullptr ? builder_.CreateAdd(sum, value) : value;
  }
  llvm::Value* address = buffers_.at(buffer);
  for (const auto& [depth, offset] : by_depth)
    address = builder_.CreateGEP(stored_type(buffer->dtype), address, offset);
  return address;
}

llvm::Align Emitter::alignment_of(const tir::Buffer& buffer, const Expr&) const {
  return llvm::Align(runtime::size_of(buffer->dtype));
}

llvm::Value* Emitter::emit_lane_address(const tir::Buffer& buffer, const Expr& index, int lane) {
  if (!index.is(Op::Ramp)) return address_of(buffer, builder_.CreateExtractElement(emit(index), lane));
  if (target_.gpu) return address_of(buffer, emit(index.operand(0) + index.operand(1) * lane));
  return builder_.CreateGEP(stored_type(buffer->dtype), emit_address(buffer, index.operand(0)),
                            emit(index.operand(1) * lane));
}

llvm::Value* Emitter::stand_in(llvm::Constant* value) {
  llvm::Value*& global = stand_ins_[value];
  if (global == nullptr) {
    global = new llvm::GlobalVariable(module_, value->getType(), true, llvm::GlobalValue::PrivateLinkage,
                                      value, "padding");
  }
  return global;
}

/// Loads whole vectors that cover the lanes, and nothing past the last.
llvm::Value* Emitter::emit_spaced_load(const tir::Buffer& buffer, const Expr& index) {
  const int lanes = index.lanes();
  const auto stride = static_cast<int>(index.operand(1).integer());
  const int span = (lanes - 1) * stride + 1;
  llvm::Type* type = stored_type({buffer->dtype, lanes});
  llvm::Value* result = llvm::PoisonValue::get(type);
  for (int done = 0; done < span; done += lanes) {
    const int first = std::min(done, span - lanes);
    std::vector<int> choices;
    for (int lane = 0; lane < lanes; ++lane) {
      const int place = lane * stride - first;
      choices.push_back(place >= 0 && place < lanes ? lanes + place : lane);
    }
    llvm::Value* part = builder_.CreateAlignedLoad(type, emit_address(buffer, index.operand(0) + first),
                                                   alignment_of(buffer, index));
    result = builder_.CreateShuffleVector(result, part, choices);
  }
  return result;
}

llvm::Value* Emitter::emit_load(const Expr& load, const Expr& mask, llvm::Constant* otherwise) {
  const tir::Buffer& buffer = load.buffer();
  const Expr& index = load.operand(0);
  if (!mask && index.is(Op::Ramp) && index.operand(1).is(Op::Cast) &&
      index.operand(1).operand(0).dtype() == DType::Bool) {
    // Only a run can tell whether the operand is broadcast.
    const Expr& first = index.operand(0);
    return emit(tir::if_else(index.operand(1).operand(0), buffer({tir::ramp(first, 1, index.lanes())}),
                             tir::broadcast(buffer({first}), index.lanes())));
  }
  llvm::Type* type = stored_type(load.type());
  llvm::Constant* zero = llvm::Constant::getNullValue(type);
  const llvm::Align alignment = alignment_of(buffer, index);
  llvm::Value* value = nullptr;
  if (!is_contiguous(index) && mask) {
    value = builder_.CreateMaskedGather(type, address_of(buffer, emit(index)), alignment,
                                        emit(tir::broadcast(mask, index.lanes())), zero);
  } else if (!target_.gpu && has_short_stride(index)) {
    value = emit_spaced_load(buffer, index);
  } else if (!is_contiguous(index)) {
    // Lane by lane: gather instructions are no faster, and on some processors much slower.
    value = zero;
    for (int lane = 0; lane < index.lanes(); ++lane) {
      llvm::Value* element = builder_.CreateAlignedLoad(type->getScalarType(),
                                                        emit_lane_address(buffer, index, lane), alignment);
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
                                  emit_lane_address(store.buffer, index, lane), alignment);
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
  // Else an element that is set under a guard seems to keep its last value, and holds a register all along.
  if (auto* slot = llvm::dyn_cast<llvm::AllocaInst>(buffers_.at(buffer))) {
    builder_.CreateMemSet(slot, llvm::UndefValue::get(builder_.getInt8Ty()),
                          *slot->getAllocationSize(module_.getDataLayout()), slot->getAlign());
  }
  emit(allocate.body);
}

}  // namespace ingot::codegen
