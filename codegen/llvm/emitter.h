#pragma once

#include <llvm/IR/IRBuilder.h>

#include <unordered_map>

#include "codegen/launch_plan.h"
#include "tir/arith/analyzer.h"
#include "tir/target/target.h"

namespace ingot::codegen {

/// Writes a phase of a kernel as an LLVM function. This is what all targets share: a subclass writes the
/// function's frame, and whatever its processor does differently.
class Emitter {
 public:
  Emitter(llvm::Module& module, const tir::Target& target);
  virtual ~Emitter() = default;

  virtual void emit_phase(const std::string& symbol, const LaunchPlan& plan, const Phase& phase) = 0;

 protected:
  using Values = std::vector<llvm::Value*>;

  // A subclass is asked first about every statement and expression. It declines with false or null.
  virtual bool emit_specially(const tir::Stmt&) { return false; }
  virtual llvm::Value* emit_specially(const tir::Expr&) { return nullptr; }
  /// A function of the math library, on scalars of f32 or f64.
  virtual llvm::Value* call_math_function(const tir::Expr& expr, const Values& operands) = 0;

  static bool divides_by_size(const tir::Expr& expr);

  // emit_statements.cpp
  void emit(const tir::Stmt& statement);
  /// Runs the part [begin, end) of the loop's range, and counts in their type. `body` may emit the loop's in
  /// its own way.
  void emit_loop(const tir::For& loop, llvm::Value* begin, llvm::Value* end,
                 const std::function<void()>& body = nullptr);
  /// Makes the divisions by a size that a statement needs, as far as their variables are bound by now. LLVM
  /// moves none out of a loop or a branch, since for all it knows they may trap. Returns them, to be
  /// forgotten after the statement.
  std::vector<tir::Expr> divide_ahead(const tir::Stmt& statement);
  void emit_branch(const tir::If& branch);
  static void check_symbol(const std::string& name);
  void emit_call(const tir::Call& call);
  llvm::BasicBlock* new_block(const llvm::Twine& name);

  // emit_expressions.cpp
  /// Emits a whole expression. Its shared parts are emitted once.
  llvm::Value* value_of(const tir::Expr& expr);
  llvm::Value* emit(const tir::Expr& expr);
  /// The operand of a sum or difference that may fuse with it, or null.
  tir::Expr fusable_product(const tir::Expr& expr) const;
  /// Emits an expression whose products and sums may fuse, as far down as `operands`.
  llvm::Value* emit_contracted(const tir::Expr& expr, const std::vector<tir::Expr>& operands);
  llvm::Value* emit_node(const tir::Expr& expr);
  llvm::Value* emit_constant(const tir::Expr& expr);
  llvm::Value* emit_cast(const tir::Expr& expr, llvm::Value* value);
  llvm::Value* emit_if_else(const tir::Expr& expr);
  llvm::Value* emit_lane_mask(const tir::Expr& comparison);
  llvm::Value* emit_float(const tir::Expr& expr, const Values& operands);
  llvm::Value* emit_integer(const tir::Expr& expr, const Values& operands);
  llvm::Value* emit_truncation(llvm::Value* value, DType to, llvm::Type* type);
  llvm::Value* reciprocal_of(const tir::Expr& size);
  llvm::Value* emit_division(const tir::Expr& expr, llvm::Value* dividend, llvm::Value* divisor);
  bool is_non_negative(const tir::Expr& index) const;
  llvm::Value* emit_check(const tir::Expr& expr, llvm::Value* index, llvm::Value* extent);
  llvm::Value* emit_math_in_line(const tir::Expr& expr, const Values& operands);
  llvm::Value* call_math_library(const tir::Expr& expr, const Values& operands);
  llvm::Type* type_of(tir::Type type);

  // emit_memory.cpp
  static bool is_contiguous(const tir::Expr& index);
  /// As `type_of`, but a bool takes a byte.
  llvm::Type* stored_type(tir::Type type);
  llvm::Value* address_of(const tir::Buffer& buffer, llvm::Value* index);
  /// For a scalar index.
  virtual llvm::Value* emit_address(const tir::Buffer& buffer, const tir::Expr& index);
  virtual llvm::Align alignment_of(const tir::Buffer& buffer, const tir::Expr& index) const;
  llvm::Value* emit_lane_address(const tir::Buffer& buffer, const tir::Expr& index, int lane);
  /// The address of a constant, to load in place of padding.
  llvm::Value* stand_in(llvm::Constant* value);
  bool is_column_of_square(const tir::Buffer& buffer, const tir::Expr& index) const;
  llvm::Value* emit_column(const tir::Buffer& buffer, const tir::Expr& index);
  llvm::Value* emit_lanes(const tir::Buffer& buffer, const tir::Expr& index);
  llvm::Value* emit_nearby_load(const tir::Buffer& buffer, const tir::Expr& index);
  llvm::Value* emit_spaced_load(const tir::Buffer& buffer, const tir::Expr& index, const tir::Expr& mask);
  /// The mask may be null. Where it is a scalar, `otherwise` is the constant to give if it is false.
  llvm::Value* emit_load(const tir::Expr& load, const tir::Expr& mask, llvm::Constant* otherwise = nullptr);
  void emit_store(const tir::Store& store);
  void emit_allocate(const tir::Allocate& allocate);

  llvm::Module& module_;
  const tir::Target& target_;
  llvm::IRBuilder<> builder_;
  bool converts_half_;
  std::unordered_map<llvm::Constant*, llvm::Value*> stand_ins_;

  const Phase* phase_ = nullptr;
  /// Knows the ranges of the enclosing loops.
  tir::Analyzer analyzer_;
  /// While the value of a store is emitted, the buffer that it goes to.
  tir::Buffer stored_;
  llvm::Value* scratch_ = nullptr;
  /// Holds what the kernel will return.
  llvm::Value* status_ = nullptr;
  std::unordered_map<tir::Expr, llvm::Value*> variables_;
  /// Those of the enclosing loops and lets, from the outside in.
  std::vector<tir::Var> bound_;
  /// Indices that an enclosing loop has worked out.
  std::unordered_map<tir::Expr, llvm::Value*> at_hand_;
  std::unordered_map<tir::Expr, llvm::Value*> reciprocals_;
  std::unordered_map<tir::Buffer, llvm::Value*> buffers_;
  /// Keyed by address, since comparing the structure of a graph could take exponential time. The Expr keeps
  /// that address in use.
  std::unordered_map<const tir::ExprNode*, std::pair<tir::Expr, llvm::Value*>> emitted_;
};

}  // namespace ingot::codegen
