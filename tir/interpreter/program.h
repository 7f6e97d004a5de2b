#pragma once

#include <deque>
#include <vector>

#include "tir/ir/stmt.h"

namespace ingot::tir::interpreter {

/// One lane of a value: an integer, or the bits of a double.
struct Value {
  int64_t bits = 0;
  /// Nonzero if it stems from an element that was never written: the index of that buffer, plus one.
  /// `bits` is then the element's offset.
  uint32_t poison = 0;
};

/// An expression, with its variables and buffers resolved to numbers.
struct Node {
  /// The commonest operations have short cuts.
  enum class Form : uint8_t {
    Constant,
    Scalar,
    Vector,
    AddIndices,
    SubtractIndices,
    MultiplyIndices,
    AddFloats,
    MultiplyFloats,
    Load,
    Other,
  };

  Form form = Form::Other;
  /// A constant's bits, a variable's first slot, or the index of a buffer.
  int64_t number = 0;
  std::vector<const Node*> operands;
  Expr source;
};

/// Statements become a flat list of steps, so that a GPU thread can stop at a barrier and resume there.
struct Step {
  enum class Kind : uint8_t {
    Assign,         ///< slot = value
    BindAxis,       ///< slot = value, which must lie in [0, limit)
    Jump,           ///< to target
    JumpUnless,     ///< to target, unless value
    Repeat,         ///< Counts slot up, and jumps to target while it is below the slot after it.
    Store,          ///< element = value, in the lanes of mask
    StartStore,     ///< The same, but it takes effect only at a Wait.
    Wait,           ///< until `target` groups of those are left
    Allocate,       ///< Gives `buffer` its shape, and forgets its contents.
    FirstVisit,     ///< Jumps to target unless element exists and was never written. Writes it.
    Call,           ///< name(arguments)
    Fork,           ///< Starts a loop whose iterations may run at the same time.
    NextIteration,  ///< Starts one of its iterations.
    Join,           ///< Ends it.
    Launch,         ///< Runs the steps up to target in as many threads as the arguments say, for x, y and z.
    ThreadIndex,    ///< slot = this thread's index in dimension `target`
    Exchange,       ///< slot = value, a warp operation, once the whole warp has come to it
    Barrier,
    Stop,
  };

  Kind kind;
  size_t slot = 0;
  size_t target = 0;
  size_t buffer = 0;
  const Node* value = nullptr;
  const Node* limit = nullptr;
  const Node* element = nullptr;
  const Node* mask = nullptr;
  std::vector<const Node*> arguments;
  /// Of the function that is called, the loop that forks, or the axis.
  std::string name;
  /// The innermost loop around the step, as an index into `Program::loops`, or -1.
  int loop = -1;
};

struct BufferPlan {
  Buffer buffer;
  std::vector<const Node*> shape;
  std::vector<const Node*> strides;
  /// A buffer that is only read cannot take part in a race.
  bool is_written = false;
  bool is_per_thread = false;
  /// How many concurrent loops lie around all its uses. Lowering gives each of their iterations a copy.
  size_t private_depth = 0;
};

/// Lets an error say where it happened.
struct LoopRecord {
  std::string name;
  size_t slot;
  int parent;
};

/// A function in the form that the interpreter runs. The sizes take the first slots, and the parameters the
/// first buffers.
struct Program {
  std::deque<Node> nodes;
  std::vector<Step> steps;
  std::vector<BufferPlan> buffers;
  std::vector<LoopRecord> loops;
  size_t slots = 0;
};

/// Takes a function that `verify` accepts.
Program translate(const Function& function);

}  // namespace ingot::tir::interpreter
