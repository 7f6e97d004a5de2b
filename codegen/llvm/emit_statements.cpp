// Functions and control flow.

#include <llvm/IR/Module.h>

#include <algorithm>

#include "codegen/llvm/emitter.h"

namespace ingot::codegen {

Emitter::Emitter(llvm::Module& module, const tir::Target& target)
    : module_(module),
      target_(target),
      builder_(module.getContext()),
      converts_half_(
          std::ranges::count(target.features, "f16c") + std::ranges::count(target.features, "neon") > 0) {
  // A product and a sum may fuse. Nothing else is relaxed, so NaN and the infinities keep their meaning.
  llvm::FastMathFlags flags;
  flags.setAllowContract();
  builder_.setFastMathFlags(flags);
}

llvm::Function* Emitter::declare(const std::string& name, llvm::ArrayRef<llvm::Type*> parameters) {
  auto* type = llvm::FunctionType::get(builder_.getInt32Ty(), parameters, false);
  auto* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module_);
  function->addFnAttr(llvm::Attribute::NoUnwind);
  function->addFnAttr("tune-cpu", target_.cpu);
  function->addFnAttr("prefer-vector-width", std::to_string(target_.vector_bytes * 8));
  function->addFnAttr("min-legal-vector-width", std::to_string(target_.vector_bytes * 8));
  builder_.SetInsertPoint(llvm::BasicBlock::Create(module_.getContext(), "entry", function));
  return function;
}

void Emitter::emit_phase(const std::string& symbol, const LaunchPlan& plan, const Phase& phase) {
  // The body takes each buffer as an argument of its own, which is how LLVM learns that they do not overlap.
  std::vector<tir::Buffer> buffers = plan.parameters;
  buffers.insert(buffers.end(), plan.workspace.begin(), plan.workspace.end());
  std::vector<llvm::Type*> parameters(buffers.size() + 1, builder_.getPtrTy());
  parameters.insert(parameters.end(), phase.scalars.size() + 2, builder_.getInt64Ty());
  llvm::Function* body = declare(symbol + ".body", parameters);
  body->setLinkage(llvm::Function::InternalLinkage);

  llvm::Argument* argument = body->arg_begin();
  phase_ = &phase;
  buffers_.clear();
  for (const tir::Buffer& buffer : buffers) {
    argument->setName(buffer->name);
    argument->addAttr(llvm::Attribute::NoAlias);
    buffers_[buffer] = argument++;
  }
  argument->addAttr(llvm::Attribute::NoAlias);
  scratch_ = argument++;
  for (const tir::Var& scalar : phase.scalars) {
    argument->setName(scalar.name());
    variables_[scalar] = argument++;
  }
  status_ = builder_.CreateAlloca(builder_.getInt32Ty());
  builder_.CreateStore(builder_.getInt32(0), status_);
  emit_loop({phase.task, phase.tasks, phase.body}, argument, argument + 1);
  builder_.CreateRet(builder_.CreateLoad(builder_.getInt32Ty(), status_));
  emit_entry(symbol, body, buffers.size(), phase.scalars.size());
}

void Emitter::emit_entry(const std::string& symbol, llvm::Function* body, size_t buffers, size_t scalars) {
  llvm::Type* pointer = builder_.getPtrTy();
  llvm::Type* integer = builder_.getInt64Ty();
  llvm::Function* entry = declare(symbol, {pointer, pointer, pointer, integer, integer});
  Values arguments;
  const auto unpack = [&](llvm::Value* array, llvm::Type* type, size_t count) {
    for (size_t i = 0; i < count; ++i) {
      arguments.push_back(builder_.CreateLoad(type, builder_.CreateConstGEP1_64(type, array, i)));
    }
  };
  unpack(entry->getArg(0), pointer, buffers);
  arguments.push_back(entry->getArg(2));
  unpack(entry->getArg(1), integer, scalars);
  arguments.insert(arguments.end(), {entry->getArg(3), entry->getArg(4)});
  builder_.CreateRet(builder_.CreateCall(body, arguments));
}

llvm::BasicBlock* Emitter::new_block(const llvm::Twine& name) {
  return llvm::BasicBlock::Create(module_.getContext(), name, builder_.GetInsertBlock()->getParent());
}

void Emitter::emit(const tir::Stmt& statement) {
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
    emit(let->body);
  } else if (const auto* allocate = statement.as<tir::Allocate>()) {
    emit_allocate(*allocate);
  } else if (const auto* call = statement.as<tir::Call>()) {
    emit_call(*call);
  } else if (const auto* prefetch = statement.as<tir::Prefetch>()) {
    // Not an in-bounds address, since a prefetch may point anywhere. The numbers mean: read, second level,
    // data.
    llvm::Value* address = builder_.CreateGEP(stored_type(prefetch->buffer->dtype),
                                              buffers_.at(prefetch->buffer), value_of(prefetch->indices[0]));
    builder_.CreateIntrinsic(llvm::Intrinsic::prefetch, {builder_.getPtrTy()},
                             {address, builder_.getInt32(0), builder_.getInt32(2), builder_.getInt32(1)});
  } else {
    INGOT_ASSERT(!statement.as<tir::Block>(), "a block was not lowered");
  }
}

void Emitter::emit_loop(const tir::For& loop, llvm::Value* begin, llvm::Value* end) {
  const tir::Var& variable = loop.var;
  const tir::Analyzer::Scope scope(analyzer_);
  analyzer_.bind(variable, loop.extent);
  llvm::BasicBlock* before = builder_.GetInsertBlock();
  llvm::BasicBlock* top = new_block(variable.name() + ".loop");
  llvm::BasicBlock* after = new_block(variable.name() + ".end");
  builder_.CreateCondBr(builder_.CreateICmpSLT(begin, end), top, after);

  builder_.SetInsertPoint(top);
  llvm::PHINode* counter = builder_.CreatePHI(builder_.getInt64Ty(), 2, variable.name());
  counter->addIncoming(begin, before);
  variables_[variable] = counter;
  emit(loop.body);
  llvm::Value* next = builder_.CreateAdd(counter, builder_.getInt64(1), "", true, true);
  counter->addIncoming(next, builder_.GetInsertBlock());
  builder_.CreateCondBr(builder_.CreateICmpNE(next, end), top, after);
  after->moveAfter(builder_.GetInsertBlock());
  builder_.SetInsertPoint(after);
}

void Emitter::emit_branch(const tir::If& branch) {
  llvm::Value* condition = value_of(branch.condition);
  llvm::BasicBlock* then = new_block("then");
  llvm::BasicBlock* otherwise = new_block("otherwise");
  llvm::BasicBlock* after = new_block("after");
  builder_.CreateCondBr(condition, then, otherwise);
  for (const auto& [block, statement] :
       {std::pair(then, branch.then), std::pair(otherwise, branch.otherwise)}) {
    builder_.SetInsertPoint(block);
    emit(statement);
    builder_.CreateBr(after);
  }
  builder_.SetInsertPoint(after);
}

void Emitter::emit_call(const tir::Call& call) {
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
