#include "vm/bytecode/bytecode.h"

#include <array>

namespace ingot::vm {

std::string_view name_of(const Instruction& instruction) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"load_integer", "compute",  "select",       "move_integer",  "input_dim",   "require",
       "input",        "constant", "reserve",      "view",          "move_buffer", "output",
       "launch",       "copy",     "read_integer", "write_integer", "jump",        "jump_if",
       "return",       "draw",     "observe",      "call_host"});
  static_assert(kNames.size() == std::variant_size_v<Instruction>);
  return kNames[instruction.index()];
}

std::string_view name_of(IntegerOp operation) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"add", "sub", "mul", "floordiv", "floormod", "min", "max", "eq", "lt", "and", "or", "xor"});
  return kNames.at(static_cast<size_t>(operation));
}

}  // namespace ingot::vm
