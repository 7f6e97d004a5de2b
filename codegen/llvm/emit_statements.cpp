// Control flow.

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <unordered_set>

#include "codegen/llvm/emitter.h"
#include "tir/ir/traverse.h"

namespace ingot::codegen {

namespace {

/// In an innermost loop, a few multiples of its variable are worth a counter of their own.
std::vector<tir::Expr> multiples_of_counter(const tir::For& loop) {
  constexpr size_t kMostCounters = 2;
  std::vector<tir::Expr> multiples;
  if (tir::contains<tir::For>(loop.body)) return multiples;
  tir::visit_exprs(loop.body, [&](const tir::Expr& expr) {
    if (expr.is(tir::Op::Mul) && expr.operand(0) == loop.var && expr.operand(1).is_integer() &&
        multiples.size() < kMostCounters && std::ranges::count(multiples, expr) == 0)
      multiples.push_back(expr);
  });
  return multiples;
}

void forbid_unrolling(llvm::BranchInst& latch) {
  llvm::LLVMContext& context = latch.getContext();
  llvm::MDNode* hint = llvm::MDNode::get(context, llvm::MDString::get(context, "llvm.loop.unroll.disable"));
  // A loop's node names itself first.
  llvm::MDNode* node = llvm::MDNode::getDistinct(context, {nullptr, hint});
  node->replaceOperandWith(0, node);
  latch.setMetadata(llvm::LLVMContext::MD_loop, node);
}

}  // namespace

Emitter::Emitter(llvm::Module& module, const tir::Target& target)
    : module_(module),
      target_(target),
      builder_(module.getContext()),
      converts_half_(target.gpu || target.has("f16c") || target.has("neon")) {}

llvm::BasicBlock* Emitter::new_block(const llvm::Twine& name) {
  return llvm::BasicBlock::Create(module_.getContext(), name, builder_.GetInsertBlock()->getParent());
}

void Emitter::emit(const tir::Stmt& statement) {
  if (emit_specially(statement)) return;
  if (const auto* loop = statement.as<tir::For>()) {
    if (loop->kind == tir::LoopKind::Bound) {
      throw Error("loop \"{}\" is bound to {}, which a CPU does not have", loop->var.name(), loop->thread);
    }
    emit_loop(*loop, builder_.getInt64(0), value_of(loop->extent));
  } else if (const auto* store = statement.as<tir::Store>()) {
    emit_store(*store);
  } else if (const auto* sequence = statement.as<tir::Sequence>()) {
    for (const tir::Stmt& part : sequence->statements) emit(part);
  } else if (const auto* branch = statement.as<tir::If>()) {
    emit_branch(*branch);
  } else if (const auto* let = statement.as<tir::Let>()) {
    variables_[let->var] = value_of(let->value);
    bound_.push_back(let->var);
    emit(let->body);
    bound_.pop_back();
    variables_.erase(let->var);
  } else if (const auto* allocate = statement.as<tir::Allocate>()) {
    emit_allocate(*allocate);
  } else if (const auto* call = statement.as<tir::Call>()) {
    emit_call(*call);
  } else if (const auto* prefetch = statement.as<tir::Prefetch>()) {
    emitted_.clear();
    llvm::Value* address = Emitter::emit_address(prefetch->buffer, prefetch->indices[0]);
    // The numbers mean: read, second level, data.
    builder_.CreateIntrinsic(llvm::Intrinsic::prefetch, {builder_.getPtrTy()},
                             {address, builder_.getInt32(0), builder_.getInt32(2), builder_.getInt32(1)});
  } else {
    INGOT_ASSERT(!statement.as<tir::Block>(), "a block was not lowered");
  }
}

void Emitter::emit_loop(const tir::For& loop, llvm::Value* begin, llvm::Value* end,
                        const std::function<void()>& body) {
  const tir::Var& variable = loop.var;
  const tir::Analyzer::Scope scope(analyzer_);
  analyzer_.bind(variable, loop.extent);
  llvm::BasicBlock* before = builder_.GetInsertBlock();
  llvm::BasicBlock* top = new_block(variable.name() + ".loop");
  llvm::BasicBlock* after = new_block(variable.name() + ".end");
  builder_.CreateCondBr(builder_.CreateICmpSLT(begin, end), top, after);

  builder_.SetInsertPoint(top);
  llvm::PHINode* counter = builder_.CreatePHI(begin->getType(), 2, variable.name());
  counter->addIncoming(begin, before);
  variables_[variable] = builder_.CreateZExt(counter, builder_.getInt64Ty());
  std::vector<std::pair<llvm::PHINode*, int64_t>> counters{{counter, 1}};
  std::vector<tir::Expr> known = target_.gpu ? std::vector<tir::Expr>() : multiples_of_counter(loop);
  for (const tir::Expr& multiple : known) {
    const int64_t step = multiple.operand(1).integer();
    llvm::PHINode* own = llvm::IRBuilder<>(top, top->begin()).CreatePHI(begin->getType(), 2);
    own->addIncoming(llvm::IRBuilder<>(before->getTerminator()).CreateMul(begin, builder_.getInt64(step)),
                     before);
    at_hand_[multiple] = counters.emplace_back(own, step).first;
  }
  std::ranges::copy(divide_ahead(loop.body), std::back_inserter(known));
  bound_.push_back(variable);
  body ? body() : emit(loop.body);
  bound_.pop_back();
  for (const tir::Expr& expr : known) at_hand_.erase(expr);
  variables_.erase(variable);
  for (const auto& [phi, step] : counters) {
    llvm::Value* next =
        builder_.CreateAdd(phi, llvm::ConstantInt::get(phi->getType(), step), "", step == 1, step == 1);
    phi->addIncoming(next, builder_.GetInsertBlock());
  }
  // LLVM would take every loop for one of 32 iterations, and might spill in a long one to spare a short one.
  constexpr int64_t kManyIterations = 256;
  const auto iterations =
      static_cast<uint32_t>(std::clamp<int64_t>(analyzer_.bounds(loop.extent).max, 2, kManyIterations));
  llvm::BranchInst* latch = builder_.CreateCondBr(
      builder_.CreateICmpNE(counter->getIncomingValue(1), end), top, after,
      target_.gpu ? nullptr : llvm::MDBuilder(module_.getContext()).createBranchWeights(iterations - 1, 1));
  // ptxas would write out a short loop over tiles, and then use every register to start its loads early.
  if (target_.gpu && tir::contains<tir::Barrier>(loop.body)) forbid_unrolling(*latch);
  after->moveAfter(builder_.GetInsertBlock());
  builder_.SetInsertPoint(after);
}

bool Emitter::divides_by_size(const tir::Expr& expr) {
  return (expr.is(tir::Op::FloorDiv) || expr.is(tir::Op::FloorMod)) && expr.type() == DType::I64 &&
         !expr->touches_data && !expr.operand(1).is_integer();
}

std::vector<tir::Expr> Emitter::divide_ahead(const tir::Stmt& statement) {
  std::vector<tir::Expr> made;
  // A GPU has no registers to spare for them.
  if (target_.gpu || phase_->scalars.empty()) return made;
  std::unordered_set<tir::Expr> seen;
  const auto is_bound = [&](const tir::Var& variable) { return variables_.contains(variable); };
  tir::visit_exprs(statement, [&](const tir::Expr& expr) {
    if (!divides_by_size(expr) || !seen.insert(expr).second || at_hand_.contains(expr) ||
        !std::ranges::all_of(tir::variables_of(expr), is_bound))
      return;
    llvm::Value* quotient = value_of(expr);
    at_hand_[made.emplace_back(expr)] = quotient;
  });
  return made;
}

void Emitter::emit_branch(const tir::If& branch) {
  llvm::Value* condition = value_of(branch.condition);
  llvm::BasicBlock* then = new_block("then");
  llvm::BasicBlock* otherwise = new_block("otherwise");
  llvm::BasicBlock* after = new_block("after");
  // A guard on indices nearly always lets its loops run. Told so, LLVM spills elsewhere than in them.
  const bool is_likely =
      !target_.gpu && !branch.condition->touches_data && tir::contains<tir::For>(branch.then);
  builder_.CreateCondBr(
      condition, then, otherwise,
      is_likely ? llvm::MDBuilder(module_.getContext()).createBranchWeights(15, 1) : nullptr);
  for (const auto& [block, statement] :
       {std::pair(then, branch.then), std::pair(otherwise, branch.otherwise)}) {
    builder_.SetInsertPoint(block);
    emit(statement);
    builder_.CreateBr(after);
  }
  builder_.SetInsertPoint(after);
}

void Emitter::check_symbol(const std::string& name) {
  // LLVM takes a name with this prefix for one of its own operations.
  if (name.empty() || name.starts_with("llvm.") || name.find('\0') != std::string::npos)
    throw Error("a function cannot be called \"{}\"", name);
}

void Emitter::emit_call(const tir::Call& call) {
  check_symbol(call.function);
  Values arguments;
  std::vector<llvm::Type*> types;
  for (const tir::Expr& argument : call.arguments) {
    // C passes a bool or a short integer as an int.
    const bool is_short = !runtime::is_float(argument.dtype()) && runtime::size_of(argument.dtype()) < 4;
    arguments.push_back(value_of(is_short ? tir::cast(DType::I32, argument) : argument));
    types.push_back(arguments.back()->getType());
  }
  auto* type = llvm::FunctionType::get(builder_.getVoidTy(), types, false);
  builder_.CreateCall(module_.getOrInsertFunction(call.function, type), arguments);
}

}  // namespace ingot::codegen
