// Loads, stores and allocations.

#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

#include <bit>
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

/// Whether the lanes differ only by constants, or by neighbouring entries of a table of positions.
bool follows_table(const Expr& index) {
  std::vector<std::pair<Expr, bool>> terms;
  collect_terms(index, false, terms);
  std::erase_if(terms, [](const auto& term) { return term.first.is(Op::Broadcast); });
  if (terms.size() != 1 || terms[0].first.is(Op::Ramp)) return false;
  const Expr& term = terms[0].first;
  if (!term.is(Op::Load)) return !term->touches_data && tir::variables_of(term).empty();
  const Expr& entries = term.operand(0);
  return entries.is(Op::Ramp) && entries.operand(1).is_integer(1);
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

/// Loads whole vectors that cover the lanes, and nothing past the last. With a mask, only its lanes are read.
llvm::Value* Emitter::emit_spaced_load(const tir::Buffer& buffer, const Expr& index, const Expr& mask) {
  const int lanes = index.lanes();
  llvm::Value* is_read = mask ? emit(tir::broadcast(mask, lanes)) : nullptr;
  const auto stride = static_cast<int>(index.operand(1).integer());
  const int span = (lanes - 1) * stride + 1;
  llvm::Type* type = stored_type({buffer->dtype, lanes});
  llvm::Value* result = llvm::PoisonValue::get(type);
  for (int done = 0; done < span; done += lanes) {
    const int first = std::min(done, span - lanes);
    std::vector<int> choices;
    std::vector<int> readers(lanes, lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      const int place = lane * stride - first;
      const bool is_here = place >= 0 && place < lanes;
      choices.push_back(is_here ? lanes + place : lane);
      if (is_here) readers[place] = lane;
    }
    llvm::Value* address = emit_address(buffer, index.operand(0) + first);
    llvm::Value* part = nullptr;
    if (mask) {
      llvm::Value* spread =
          builder_.CreateShuffleVector(is_read, llvm::Constant::getNullValue(is_read->getType()), readers);
      part = builder_.CreateMaskedLoad(type, address, alignment_of(buffer, index), spread,
                                       llvm::Constant::getNullValue(type));
    } else {
      part = builder_.CreateAlignedLoad(type, address, alignment_of(buffer, index));
    }
    result = builder_.CreateShuffleVector(result, part, choices);
  }
  return result;
}

/// Whether the lanes run down a square at a known place in a local buffer, as those of a transpose's tile do.
bool Emitter::is_column_of_square(const tir::Buffer& buffer, const Expr& index) const {
  const int64_t side = index.lanes();
  return index.is(Op::Ramp) && index.operand(0).is_integer() && index.operand(1).is_integer() &&
         llvm::isa<llvm::AllocaInst>(buffers_.at(buffer)) && std::has_single_bit<uint64_t>(side) &&
         index.operand(0).integer() >= 0 && index.operand(1).integer() > 0 &&
         index.operand(1).integer() % side == 0 && buffer->shape[0].integer() % side == 0;
}

/// Loads the square's rows, and halves their number once for each bit of the column's position. Columns that
/// agree in their first bits share those steps, so a whole square takes side * log2(side) shuffles.
llvm::Value* Emitter::emit_column(const tir::Buffer& buffer, const Expr& index) {
  const int side = index.lanes();
  const int column = static_cast<int>(index.operand(0).integer() % side);
  Values rows;
  for (int row = 0; row < side; ++row) {
    const Expr start = index.operand(0).integer() - column + row * index.operand(1).integer();
    rows.push_back(builder_.CreateAlignedLoad(stored_type({buffer->dtype, side}), emit_address(buffer, start),
                                              alignment_of(buffer, index)));
  }
  for (int bit = side / 2; bit > 0; bit /= 2) {
    std::vector<int> choices;
    for (int lane = 0; lane < side; ++lane)
      choices.push_back(((lane & bit) != 0 ? side : 0) + (lane & ~bit) + (column & bit));
    for (int row = 0; row < bit; ++row)
      rows[row] = builder_.CreateShuffleVector(rows[row], rows[row + bit], choices);
  }
  return rows.front();
}

/// Lane by lane: gather instructions are no faster, and on some processors much slower.
llvm::Value* Emitter::emit_lanes(const tir::Buffer& buffer, const Expr& index) {
  llvm::Value* value = llvm::Constant::getNullValue(stored_type({buffer->dtype, index.lanes()}));
  for (int lane = 0; lane < index.lanes(); ++lane) {
    llvm::Value* element = builder_.CreateAlignedLoad(
        stored_type(buffer->dtype), emit_lane_address(buffer, index, lane), alignment_of(buffer, index));
    value = builder_.CreateInsertElement(value, element, lane);
  }
  return value;
}

/// Where the run finds all the lanes within one vector's length, as in an image that is enlarged, this loads
/// that stretch and permutes it.
llvm::Value* Emitter::emit_nearby_load(const tir::Buffer& buffer, const Expr& index) {
  const int lanes = index.lanes();
  const auto splat = [&](llvm::Value* value) { return builder_.CreateVectorSplat(lanes, value); };
  llvm::Value* positions = emit(index);
  llvm::Value* first = builder_.CreateExtractElement(positions, uint64_t{0});
  llvm::Value* offsets = builder_.CreateSub(positions, splat(first));
  llvm::Value* last =
      builder_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, builder_.CreateExtractElement(offsets, lanes - 1),
                                     llvm::ConstantInt::get(first->getType(), lanes - 1));
  llvm::BasicBlock* near = new_block("near");
  llvm::BasicBlock* far = new_block("far");
  llvm::BasicBlock* after = new_block("after");
  builder_.CreateCondBr(builder_.CreateAndReduce(builder_.CreateICmpULE(offsets, splat(last))), near, far);
  llvm::Type* type = stored_type({buffer->dtype, lanes});
  llvm::PHINode* result = llvm::IRBuilder<>(after).CreatePHI(type, 2);

  builder_.SetInsertPoint(near);
  llvm::Type* narrow = type_of({DType::I32, lanes});
  llvm::Value* is_needed =
      builder_.CreateICmpSLE(builder_.CreateStepVector(narrow), builder_.CreateTrunc(splat(last), narrow));
  llvm::Value* stretch =
      builder_.CreateMaskedLoad(type, address_of(buffer, first), alignment_of(buffer, index), is_needed);
  llvm::Value* permuted = builder_.CreateIntrinsic(
      lanes == 8 ? llvm::Intrinsic::x86_avx2_permd : llvm::Intrinsic::x86_avx512_permvar_si_512, {},
      {builder_.CreateBitCast(stretch, narrow), builder_.CreateTrunc(offsets, narrow)});
  result->addIncoming(builder_.CreateBitCast(permuted, type), near);
  builder_.CreateBr(after);

  builder_.SetInsertPoint(far);
  result->addIncoming(emit_lanes(buffer, index), far);
  builder_.CreateBr(after);
  builder_.SetInsertPoint(after);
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
  if (!target_.gpu && !mask && is_column_of_square(buffer, index)) {
    value = emit_column(buffer, index);
  } else if (!target_.gpu && has_short_stride(index)) {
    value = emit_spaced_load(buffer, index, mask);
  } else if (!is_contiguous(index) && mask) {
    value = builder_.CreateMaskedGather(type, address_of(buffer, emit(index)), alignment,
                                        emit(tir::broadcast(mask, index.lanes())), zero);
  } else if (!is_contiguous(index)) {
    const bool can_permute = target_.has("avx2") && target_.vector_bytes >= 32 &&
                             runtime::size_of(buffer->dtype) == 4 &&
                             index.lanes() == target_.lanes(buffer->dtype);
    value = can_permute && follows_table(index) ? emit_nearby_load(buffer, index) : emit_lanes(buffer, index);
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
