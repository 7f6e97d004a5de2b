#pragma once

#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/core/dtype.h"

// The VM does what is left of a model once its kernels are compiled: it works out sizes, finds memory and
// launches. It has two files of registers, which may be assigned any number of times.
//
// Artifacts store an instruction as its position in `Instruction`, then its fields in order. So new
// instructions go at the end, and any change needs a new format version: see docs/internals/versions.md.

namespace ingot::vm {

/// Holds an int64.
struct IntegerRegister {
  uint32_t index = 0;
  bool operator==(const IntegerRegister&) const = default;
};

/// Holds an address on the device and a size in bytes. It does not own that memory.
struct BufferRegister {
  uint32_t index = 0;
  bool operator==(const BufferRegister&) const = default;
};

/// Overflow is an Error. Division rounds down, and both it and the remainder by zero give 0.
/// Comparisons give 0 or 1. And, Or and Xor work on bits.
enum class IntegerOp : uint8_t { Add, Sub, Mul, FloorDiv, FloorMod, Min, Max, Eq, Lt, And, Or, Xor };

/// The instructions. The register that one writes is its last field, `result`, except in CallHost.
namespace op {

struct LoadInteger {
  int64_t value;
  IntegerRegister result;
};

struct Compute {
  IntegerOp operation;
  IntegerRegister left;
  IntegerRegister right;
  IntegerRegister result;
};

struct Select {
  IntegerRegister condition;
  IntegerRegister if_nonzero;
  IntegerRegister if_zero;
  IntegerRegister result;
};

struct MoveInteger {
  IntegerRegister source;
  IntegerRegister result;
};

/// The extent of one of the caller's tensors.
struct InputDim {
  uint32_t input;
  uint32_t axis;
  IntegerRegister result;
};

/// If `condition` is zero, stops the run with one of the program's messages, whose `{}` holes take `values`
/// in order. Other braces, and holes past the last value, stay as they are.
struct Require {
  IntegerRegister condition;
  uint32_t message;
  std::vector<IntegerRegister> values;
};

/// One of the caller's tensors. Never written to.
struct Input {
  uint32_t input;
  BufferRegister result;
};

/// One of the program's constants. Never written to.
struct Constant {
  uint32_t constant;
  BufferRegister result;
};

/// Working memory. A slot is a block that the VM keeps between runs, and that only grows. Growth loses its
/// contents, and buffers that an earlier Reserve of the slot gave must not be used again.
struct Reserve {
  uint32_t slot;
  IntegerRegister bytes;
  BufferRegister result;
};

/// A part of a buffer, which must lie within it. `offset` is in bytes.
struct View {
  BufferRegister source;
  IntegerRegister offset;
  IntegerRegister bytes;
  BufferRegister result;
};

/// Makes `result` name the same memory as `source`.
struct MoveBuffer {
  BufferRegister source;
  BufferRegister result;
};

/// Makes the uninitialised tensor that the caller will get. Each output must be made before Return.
struct Output {
  uint32_t output;
  std::vector<IntegerRegister> shape;
  BufferRegister result;
};

/// Runs a call site's kernel, with `scratch_bytes` for each thread. Zero tasks do nothing.
struct Launch {
  uint32_t call_site;
  IntegerRegister tasks;
  IntegerRegister scratch_bytes;
  std::vector<BufferRegister> buffers;
  std::vector<IntegerRegister> scalars;
};

/// Copies the first bytes of one buffer to the start of another. They may overlap.
struct Copy {
  BufferRegister destination;
  BufferRegister source;
  IntegerRegister bytes;
};

/// Reads an element of an integer or bool buffer, such as a size that depends on data.
struct ReadInteger {
  BufferRegister buffer;
  IntegerRegister element;
  DType dtype;
  IntegerRegister result;
};

/// Writes an element of an integer or bool buffer, such as a loop's counter.
struct WriteInteger {
  BufferRegister buffer;
  IntegerRegister element;
  DType dtype;
  IntegerRegister value;
};

/// `target` is a position in the function's code.
struct Jump {
  uint32_t target;
};

/// Jumps if `condition` is not zero.
struct JumpIf {
  IntegerRegister condition;
  uint32_t target;
};

struct Return {};

/// A key for random numbers: see `RandomKeys` and `Program::unseeded_draws`.
struct Draw {
  IntegerRegister result;
};

/// Shows the first elements of a buffer, and some integers, to the VM's observer if it has one.
struct Observe {
  uint32_t probe;
  BufferRegister buffer;
  DType dtype;
  IntegerRegister elements;
  std::vector<IntegerRegister> sizes;
};

/// A tensor that a host function takes or gives. A buffer holds its elements, and registers its extents.
struct HostInput {
  DType dtype;
  std::vector<IntegerRegister> shape;
  BufferRegister buffer;
};

/// The function chooses the extents. The elements lie in a slot, as if by a Reserve.
struct HostOutput {
  DType dtype;
  uint32_t slot;
  std::vector<IntegerRegister> shape;
  BufferRegister buffer;
};

/// Runs a call site's host function, and writes the registers of its outputs. On a GPU, the tensors go to
/// the host and back.
struct CallHost {
  uint32_t call_site;
  std::vector<HostInput> inputs;
  std::vector<HostOutput> outputs;
};

}  // namespace op

using Instruction = std::variant<op::LoadInteger, op::Compute, op::Select, op::MoveInteger, op::InputDim,
                                 op::Require, op::Input, op::Constant, op::Reserve, op::View, op::MoveBuffer,
                                 op::Output, op::Launch, op::Copy, op::ReadInteger, op::WriteInteger,
                                 op::Jump, op::JumpIf, op::Return, op::Draw, op::Observe, op::CallHost>;

/// "load_integer", "floordiv" and so on, as the disassembler writes them.
std::string_view name_of(const Instruction& instruction);
std::string_view name_of(IntegerOp operation);

}  // namespace ingot::vm
