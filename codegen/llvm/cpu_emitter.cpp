#include "codegen/llvm/cpu_emitter.h"

#include <llvm/IR/Module.h>

#include "codegen/llvm/dot_products.h"

namespace ingot::codegen {

llvm::Function* CpuEmitter::declare(const std::string& name, llvm::ArrayRef<llvm::Type*> parameters) {
  check_symbol(name);
  auto* type = llvm::FunctionType::get(builder_.getInt32Ty(), parameters, false);
  auto* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module_);
  function->addFnAttr(llvm::Attribute::NoUnwind);
  function->addFnAttr("tune-cpu", target_.cpu);
  function->addFnAttr("prefer-vector-width", std::to_string(target_.vector_bytes * 8));
  function->addFnAttr("min-legal-vector-width", std::to_string(target_.vector_bytes * 8));
  builder_.SetInsertPoint(llvm::BasicBlock::Create(module_.getContext(), "entry", function));
  return function;
}

void CpuEmitter::emit_phase(const std::string& symbol, const LaunchPlan& plan, const Phase& phase) {
  // The body takes each buffer as an argument of its own, which is how LLVM learns that they do not overlap.
  const std::vector<tir::Buffer> buffers = plan.buffers();
  std::vector<llvm::Type*> parameters(buffers.size() + 1, builder_.getPtrTy());
  parameters.insert(parameters.end(), phase.scalars.size() + 2, builder_.getInt64Ty());
  llvm::Function* body = declare(symbol + ".body", parameters);
  body->setLinkage(llvm::Function::InternalLinkage);

  llvm::Argument* argument = body->arg_begin();
  phase_ = &phase;
  buffers_.clear();
  variables_.clear();
  at_hand_.clear();
  reciprocals_.clear();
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
  divide_ahead(phase.body);
  emit_loop({phase.task, phase.tasks, phase.body}, argument, argument + 1);
  builder_.CreateRet(builder_.CreateLoad(builder_.getInt32Ty(), status_));
  emit_entry(symbol, body, buffers.size(), phase.scalars.size());
}

void CpuEmitter::emit_entry(const std::string& symbol, llvm::Function* body, size_t buffers, size_t scalars) {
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

bool CpuEmitter::emit_specially(const tir::Stmt& statement) {
  const auto* loop = statement.as<tir::For>();
  const bool is_plain_loop = loop != nullptr && loop->kind != tir::LoopKind::Bound;
  const std::optional<DotGrid> grid = is_plain_loop ? find_dot_grid(*loop, target_) : std::nullopt;
  if (grid) emit_dot_grid(*grid);
  return grid.has_value();
}

llvm::Value* CpuEmitter::emit_specially(const tir::Expr& expr) {
  if (tir::is_warp_operation(expr.op()))
    throw Error("{} is an operation of a warp, which a CPU does not have", tir::name_of(expr.op()));
  const bool narrows = expr.is(tir::Op::Cast) && expr.operand(0).dtype() == DType::F32 &&
                       runtime::is_integer(expr.dtype()) && runtime::size_of(expr.dtype()) < 4;
  if (narrows) return emit_narrowing(expr);
  const bool adds = expr.is(tir::Op::Add);
  const tir::Expr& dot = adds ? expr.operand(1) : expr;
  const std::optional<tir::MatrixInstruction> instruction = find_dot_instruction(dot, target_);
  if (!instruction) return nullptr;
  llvm::Value* addend = adds ? emit(expr.operand(0)) : nullptr;
  llvm::Value* left = emit(dot.operand(0));
  return emit_dot_instruction(builder_, *instruction, addend, left, emit(dot.operand(1)));
}

/// LLVM's own saturating conversion takes a vector apart, lane by lane.
llvm::Value* CpuEmitter::emit_narrowing(const tir::Expr& cast) {
  const auto bound = [&](const tir::Expr& limit) {
    return llvm::ConstantFP::get(type_of(cast.operand(0).type()), static_cast<double>(limit.integer()));
  };
  llvm::Value* least = bound(tir::lowest(cast.dtype()));
  llvm::Value* greatest = bound(tir::highest(cast.dtype()));
  llvm::Value* value = emit(cast.operand(0));
  // A NaN must give zero. The first comparison sees to that where zero is the least.
  if (runtime::is_signed_integer(cast.dtype()))
    value = builder_.CreateSelect(builder_.CreateFCmpORD(value, value), value, bound(0));
  value = builder_.CreateSelect(builder_.CreateFCmpOGT(value, least), value, least);
  value = builder_.CreateSelect(builder_.CreateFCmpOLT(value, greatest), value, greatest);
  return builder_.CreateTrunc(builder_.CreateFPToSI(value, type_of({DType::I32, cast.lanes()})),
                              type_of(cast.type()));
}

llvm::Value* CpuEmitter::call_math_function(const tir::Expr& expr, const Values& operands) {
  llvm::Type* element = type_of(expr.dtype());
  const std::string name = std::string(tir::name_of(expr.op())) + (expr.dtype() == DType::F32 ? "f" : "");
  auto* type = llvm::FunctionType::get(element, std::vector(operands.size(), element), false);
  llvm::CallInst* result = builder_.CreateCall(module_.getOrInsertFunction(name, type), operands);
  result->setDoesNotAccessMemory();
  return result;
}

}  // namespace ingot::codegen
