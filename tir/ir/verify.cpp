#include "tir/ir/verify.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "tir/ir/gpu_axis.h"
#include "tir/ir/traverse.h"

namespace ingot::tir {
namespace {

std::string type_text(Type type) {
  const std::string_view name = runtime::name_of(type.dtype);
  return type.lanes == 1 ? std::string(name) : fmt::format("{} lanes of {}", type.lanes, name);
}

class Verifier {
 public:
  void check(const Function& function) {
    for (const Var& size : function.sizes) {
      if (size && size.type() != Type(DType::I64)) fail("the size \"{}\" is not i64", size.name());
      bind(size, Role::Size);
    }
    for (const Buffer& parameter : function.parameters) declare(parameter);
    for (const Buffer& temporary : function.temporaries) declare(temporary);
    check(function.body);
  }

 private:
  enum class Role : uint8_t { Size, Loop, Axis, Let };
  struct Binding {
    Role role;
    /// How many blocks lie around it.
    size_t block_depth;
  };

  template <typename... Arguments>
  [[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    throw VerifyError(fmt::format(format, std::forward<Arguments>(arguments)...), current_);
  }

  void bind(const Var& variable, Role role) {
    if (!variable) fail("a variable is missing");
    if (!variables_.emplace(variable, Binding{role, blocks_.size()}).second) {
      fail("the variable \"{}\" is bound again inside its own scope", variable.name());
    }
  }

  void bind_index(const Var& variable, Role role) {
    bind(variable, role);
    check(variable, DType::I64, "the variable", variable.name());
  }

  void declare(const Buffer& buffer) {
    if (!buffer) fail("a buffer is missing");
    if (!buffer->strides.empty() && buffer->strides.size() != buffer.rank()) {
      fail("\"{}\" has {} dimensions, but {} strides", buffer->name, buffer.rank(), buffer->strides.size());
    }
    for (const Expr& extent : buffer->shape) check_extent(extent, buffer->name);
    for (const Expr& stride : buffer->strides) check(stride, DType::I64, "a stride of", buffer->name);
    // Lowering moves and shrinks buffers, so a layout must mean the same everywhere.
    const auto varies = [&](const Expr& expr) {
      return expr->touches_data || uses_role(expr, Role::Loop) || uses_role(expr, Role::Axis) ||
             uses_role(expr, Role::Let);
    };
    if (std::ranges::any_of(buffer->shape, varies) || std::ranges::any_of(buffer->strides, varies))
      fail("the size of \"{}\" must not depend on a loop, a `let` or data", buffer->name);
    for (const auto& [dimension, factor, offset] : buffer->alignments) {
      if (dimension + 1 >= buffer.rank() || offset < 0 || offset >= factor || factor > kLargestSize)
        fail("\"{}\" cannot be aligned as ({}, {}, {})", buffer->name, dimension, factor, offset);
    }
    if (!buffers_.insert(buffer).second) fail("the buffer \"{}\" is declared twice", buffer->name);
  }

  void check_declared(const Buffer& buffer) const {
    if (!buffer) fail("a buffer is missing");
    if (!buffers_.contains(buffer)) fail("the buffer \"{}\" is not declared here", buffer->name);
  }

  void check_visible(const Expr& variable) const {
    const auto found = variables_.find(variable);
    if (found == variables_.end()) fail("the variable \"{}\" is not bound here", variable->name);
    if (found->second.role != Role::Size && found->second.block_depth < blocks_.size()) {
      fail(
          "block \"{0}\" uses \"{1}\" from outside, but sees only its axes and the function's sizes: "
          "bind an axis to \"{1}\"",
          blocks_.back(), variable->name);
    }
  }

  /// Expressions check their own types as they are built, which leaves what they refer to.
  void check(const Expr& expr, bool may_be_address = false) const {
    if (!expr) fail("an expression is missing");
    if (expr.is(Op::Variable)) check_visible(expr);
    if (expr->buffer) check_declared(expr.buffer());
    if (expr.is(Op::Address) && !may_be_address) {
      fail("the address of \"{}\" can only be an argument of a call", expr.buffer()->name);
    }
    if (is_warp_operation(expr.op()) &&
        !(current_.as<Let>() && current_.as<Let>()->value.get() == expr.get()))
      fail("{} can only be the whole value of a let", name_of(expr.op()));
    for (const Expr& operand : expr.operands()) check(operand);
  }

  void check(const Expr& expr, Type type, std::string_view what, std::string_view owner) const {
    if (!expr) fail("{} \"{}\" is missing", what, owner);
    check(expr);
    if (expr.type() != type)
      fail("{} \"{}\" is {}, not {}", what, owner, type_text(expr.type()), type_text(type));
  }

  void check_extent(const Expr& extent, std::string_view owner) const {
    check(extent, DType::I64, "the extent of", owner);
    if (extent.is_integer() && extent.integer() < 0) fail("the extent of \"{}\" is negative", owner);
  }

  void check(const Stmt& statement) {
    if (!statement) return;
    Stmt parent = std::exchange(current_, statement);
    std::visit([&](const auto& kind) { check_kind(kind); }, statement.get()->kind);
    current_ = std::move(parent);
  }

  void check_kind(const For& loop) {
    if (!loop.var) fail("a loop has no variable");
    check_extent(loop.extent, loop.var.name());
    if (loop.kind == LoopKind::Bound && !parse_gpu_axis(loop.thread)) {
      fail("loop \"{}\" is bound to \"{}\", which is not blockIdx.x|y|z, threadIdx.x|y|z or vthread",
           loop.var.name(), loop.thread);
    }
    bind_index(loop.var, Role::Loop);
    check(loop.body);
    variables_.erase(loop.var);
  }

  bool uses_role(const Expr& expr, Role role) const {
    return std::ranges::any_of(variables_of(expr),
                               [&](const Var& variable) { return variables_.at(variable).role == role; });
  }

  void check_axis(const Block& block, const Axis& axis) const {
    if (!axis.var) fail("an axis of block \"{}\" has no variable", block.name);
    const std::string& name = axis.var.name();
    check_extent(axis.extent, name);
    check(axis.binding, DType::I64, "the binding of axis", name);
    if (uses_role(axis.binding, Role::Let)) {
      fail("the binding of axis \"{}\" uses a `let`: write it in terms of the loops", name);
    }
    const bool varies = uses_role(axis.extent, Role::Loop) || uses_role(axis.extent, Role::Let);
    if (block.init && axis.kind == AxisKind::Spatial && varies) {
      fail("block \"{}\" has an init, so the extent of its spatial axis \"{}\" may not vary", block.name,
           name);
    }
  }

  void check_kind(const Block& block) {
    if (!block_names_.insert(block.name).second) fail("two blocks are named \"{}\"", block.name);
    for (const Axis& axis : block.axes) check_axis(block, axis);
    if (block.predicate) check(block.predicate, DType::Bool, "the predicate of block", block.name);
    if (block.init && std::ranges::count(block.axes, AxisKind::Reduce, &Axis::kind) == 0) {
      fail("block \"{}\" has an init, but no reduce axis", block.name);
    }
    blocks_.push_back(block.name);
    for (const Axis& axis : block.axes) {
      if (axis.kind == AxisKind::Reduce && uses(block.init, axis.var)) {
        fail("the init of block \"{}\" uses the reduce axis \"{}\"", block.name, axis.var.name());
      }
      bind_index(axis.var, Role::Axis);
    }
    check(block.init);
    check(block.body);
    for (const Axis& axis : block.axes) variables_.erase(axis.var);
    blocks_.pop_back();
  }

  /// Returns the lanes of the element.
  int check_element(const Buffer& buffer, const std::vector<Expr>& indices) const {
    check_declared(buffer);
    for (const Expr& index : indices) check(index);
    try {
      return load(buffer, indices).lanes();
    } catch (const Error& error) {
      fail("{}", error.what());
    }
  }

  void check_kind(const Store& store) const {
    const int lanes = check_element(store.buffer, store.indices);
    const auto check_part = [&](const Expr& part, DType dtype, std::string_view what) {
      // A scalar serves every lane.
      check(part, {dtype, part && part.lanes() == 1 ? 1 : lanes}, what, store.buffer->name);
    };
    check_part(store.value, store.buffer->dtype, "the value stored to");
    if (store.mask) check_part(store.mask, DType::Bool, "the mask of the store to");
  }

  void check_kind(const Sequence& list) {
    for (const Stmt& statement : list.statements) check(statement);
  }

  void check_kind(const If& branch) {
    check(branch.condition, DType::Bool, "the condition of", "if");
    check(branch.then);
    check(branch.otherwise);
  }

  void check_kind(const Let& let) {
    if (!let.var) fail("a let has no variable");
    check(let.value, let.var.type(), "the value of", let.var.name());
    bind(let.var, Role::Let);
    check(let.body);
    variables_.erase(let.var);
  }

  void check_kind(const Allocate& allocation) {
    declare(allocation.buffer);
    check(allocation.body);
    buffers_.erase(allocation.buffer);
  }

  void check_kind(const Call& call) {
    check(call.effect);
    const ExprRewriter without_distances = [&](const Expr& expr) {
      if (!is_distance(expr)) return map_operands(expr, without_distances);
      for (const Expr& end : expr.operand(0).operands()) check(end, true);
      return Expr(0);
    };
    for (const Expr& argument : call.arguments) {
      check(call.effect && argument ? without_distances(argument) : argument, true);
      if (argument.lanes() != 1) fail("an argument of \"{}\" is a vector", call.function);
    }
  }

  void check_kind(const Prefetch& hint) const {
    if (check_element(hint.buffer, hint.indices) != 1) fail("a prefetch takes one element, not a vector");
  }

  void check_kind(const Barrier&) const {}

  void check_kind(const Wait& wait) const {
    constexpr int64_t kMostPending = 63;
    if (wait.pending < 0 || wait.pending > kMostPending)
      fail("a wait leaves from 0 to {} groups pending", kMostPending);
  }

  Stmt current_;
  std::unordered_map<Expr, Binding> variables_;
  std::unordered_set<Buffer> buffers_;
  std::unordered_set<std::string> block_names_;
  /// The names of the blocks around the current statement.
  std::vector<std::string> blocks_;
};

}  // namespace

void verify(const Function& function) { Verifier().check(function); }

}  // namespace ingot::tir
