#pragma once

// A PTX module as it is written.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tests/cuda/stand_in/ptx/types.h"

namespace ingot::stand_in {

enum class Space : uint8_t { Generic, Global, Constant, Shared, Local, Parameter, Register };

using Extents = std::array<uint32_t, 3>;

}  // namespace ingot::stand_in

namespace ingot::stand_in::syntax {

struct Operand {
  /// An address is [name + value]. A list is {a, b}, (a, b) or a|b.
  enum class Form : uint8_t { Name, Integer, Float32, Float64, Address, List };

  Form form;
  std::string_view name;
  /// A number's bits, or the offset from a name.
  uint64_t value = 0;
  bool is_negated = false;
  std::vector<Operand> items;
};

struct Instruction {
  int line;
  /// With its modifiers, as in "ld.global.f32".
  std::string_view opcode;
  /// Its name is empty if the instruction has no guard.
  Operand guard;
  std::vector<Operand> operands;
};

struct Variable {
  Space space;
  const Type* type;
  std::string_view name;
  uint64_t alignment;
  /// 0 for the array of dynamic shared memory.
  uint64_t bytes;
  /// The 5 of %r<5>, which declares %r0 to %r4.
  uint64_t numbered = 0;
  std::vector<Operand> initial_values;
};

struct Label {
  std::string_view name;
};

enum class Brace : uint8_t { Open, Close };

using Statement = std::variant<Instruction, Variable, Label, Brace>;

struct Function {
  std::string_view name;
  bool is_entry;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  /// From .maxntid and .reqntid, or zeros.
  Extents most_threads{};
  Extents required_threads{};
  std::vector<Statement> body;
};

struct Module {
  /// 85 for version 8.5, and 80 for sm_80.
  int version = 0;
  int target = 0;
  std::vector<Variable> variables;
  /// Those that have a body.
  std::vector<Function> functions;

  const Function* find(std::string_view name) const;
};

/// The result points into `text`. Throws a Fault that names the line.
Module parse(std::string_view text);

}  // namespace ingot::stand_in::syntax
