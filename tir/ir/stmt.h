#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "tir/ir/expr.h"

namespace ingot::tir {

struct StmtNode;

/// An immutable statement: one of the structs below. A null statement does nothing.
class Stmt {
 public:
  Stmt() = default;
  template <typename Kind>
    requires Kind::kIsStatement
  Stmt(Kind statement);

  explicit operator bool() const { return node_ != nullptr; }
  const StmtNode* get() const { return node_.get(); }

  /// The statement if it is of this kind, else null.
  template <typename Kind>
  const Kind* as() const;

 private:
  std::shared_ptr<const StmtNode> node_;
};

/// Hints that do not change what a program computes.
using Annotations = std::map<std::string, std::string>;

enum class LoopKind : uint8_t {
  Serial,
  Parallel,
  Vectorized,
  Unrolled,
  Bound,  ///< To the GPU axis that `For::thread` names.
};

/// Runs `body` for `var` = 0, 1, ..., `extent` - 1.
struct For {
  static constexpr bool kIsStatement = true;
  Var var;
  Expr extent;
  Stmt body;
  LoopKind kind = LoopKind::Serial;
  /// "blockIdx.x", "threadIdx.y", "vthread" and so on.
  std::string thread;
  Annotations annotations;
};

/// On a loop: lowering runs the iterations that need no guard in a loop of their own.
inline constexpr const char* kPeelAnnotation = "peel";

enum class AxisKind : uint8_t {
  Spatial,  ///< Instances that differ on it write different elements.
  Reduce,   ///< Instances that differ only on it update the same elements, in any order.
};

struct Axis {
  Var var;
  Expr extent;
  AxisKind kind = AxisKind::Spatial;
  /// Its value, in terms of the enclosing loops.
  Expr binding;
};

/// The unit of scheduling: a computation over a box of axes, apart from the loops that walk it.
/// The body sees the axes and the function's sizes, never the loops outside. The regions that it
/// reads and writes are derived from the body, so they cannot go stale.
struct Block {
  static constexpr bool kIsStatement = true;
  std::string name;
  std::vector<Axis> axes;
  /// In terms of the enclosing loops: instances for which it is false are skipped. Null means true.
  Expr predicate;
  /// Runs once for each point of the spatial axes before its first update, even if a reduce axis is empty.
  Stmt init;
  Stmt body;
  Annotations annotations;
};

struct Store {
  static constexpr bool kIsStatement = true;
  Buffer buffer;
  std::vector<Expr> indices;
  Expr value;
  /// After vectorisation: the lanes to write. Null means all.
  Expr mask;
  /// Whether a GPU thread may go on at once. The elements are then undefined until a Wait has seen to them.
  bool is_async = false;
};

struct Sequence {
  static constexpr bool kIsStatement = true;
  std::vector<Stmt> statements;
};

struct If {
  static constexpr bool kIsStatement = true;
  Expr condition;
  Stmt then;
  Stmt otherwise;
};

/// Evaluates `value` once and names it for `body`.
struct Let {
  static constexpr bool kIsStatement = true;
  Var var;
  Expr value;
  Stmt body;
};

/// Makes an uninitialised buffer for the duration of `body`.
struct Allocate {
  static constexpr bool kIsStatement = true;
  Buffer buffer;
  Stmt body;
};

/// Calls a C function that returns nothing. Address arguments are passed as pointers.
struct Call {
  static constexpr bool kIsStatement = true;
  std::string function;
  std::vector<Expr> arguments;
  /// If not null, a statement that does to memory just what the call does. Analyses and the interpreter go by
  /// it, and lowering drops it. With it, an argument may use `distance`: how far apart two elements end up.
  Stmt effect;
};

/// Asks for an element to be brought into the second-level cache. It may lie outside the buffer.
struct Prefetch {
  static constexpr bool kIsStatement = true;
  Buffer buffer;
  std::vector<Expr> indices;
};

/// Waits for all threads of the GPU block.
struct Barrier {
  static constexpr bool kIsStatement = true;
};

/// Makes a group of this thread's asynchronous stores since its last Wait, and waits until no more than the
/// latest `pending` groups are under way. Other threads see the elements after a Barrier.
struct Wait {
  static constexpr bool kIsStatement = true;
  int64_t pending = 0;
};

struct StmtNode {
  std::variant<For, Block, Store, Sequence, If, Let, Allocate, Call, Prefetch, Barrier, Wait> kind;
};

template <typename Kind>
  requires Kind::kIsStatement
Stmt::Stmt(Kind statement) : node_(std::make_shared<const StmtNode>(StmtNode{std::move(statement)})) {}

template <typename Kind>
const Kind* Stmt::as() const {
  return node_ ? std::get_if<Kind>(&node_->kind) : nullptr;
}

/// Joins statements, flattening nested sequences and dropping null ones. One statement stays itself.
Stmt sequence(const std::vector<Stmt>& statements);
/// The reverse of `sequence`.
std::vector<Stmt> statements_of(const Stmt& statement);

/// Wraps a block whose axes have no bindings yet in one new loop for each axis, in order.
Stmt loop_nest(Block block);

/// A tensor program. Different buffers never overlap.
struct Function {
  std::string name;
  /// Inputs, then outputs. All are dense and row-major.
  std::vector<Buffer> parameters;
  /// The symbolic extents, which the caller passes.
  std::vector<Var> sizes;
  /// Temporaries, at their full logical size. Lowering shrinks each to the part that is live at once.
  std::vector<Buffer> temporaries;
  Stmt body;
  /// Whether no value reaches a later iteration of a loop through a hole in the box that an iteration writes
  /// of a temporary. It is not part of the text. A Schedule proves it while the loops are still simple, and
  /// every primitive keeps it true, so that lowering need not prove it of tiled loops.
  bool writes_whole_boxes = false;
};

}  // namespace ingot::tir
