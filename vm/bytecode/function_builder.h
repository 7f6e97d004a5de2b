#pragma once

#include <type_traits>
#include <utility>

#include "vm/bytecode/program.h"

namespace ingot::vm {

/// Writes a function's code and counts its registers.
///
///     FunctionBuilder builder(signature);
///     const IntegerRegister rows = builder.define(op::InputDim{0, 0});
///     const BufferRegister input = builder.define(op::Input{0});
///     const BufferRegister output = builder.define(op::Output{0, {rows, builder.integer(8)}});
///     builder.emit(op::Launch{call_site, rows, builder.integer(0), {input, output}, {rows}});
///     program.functions.push_back(builder.finish());
class FunctionBuilder {
 public:
  explicit FunctionBuilder(Signature signature, std::string_view name = kMainFunction)
      : function_{std::string(name), std::move(signature)} {}

  IntegerRegister new_integer() { return {function_.integer_registers++}; }
  BufferRegister new_buffer() { return {function_.buffer_registers++}; }
  uint32_t new_slot() { return function_.slots++; }

  /// The position of the next instruction, as the target of a jump back.
  uint32_t here() const { return function_.code.size(); }

  /// Appends an instruction as it is, and returns its position.
  uint32_t emit(Instruction instruction) {
    function_.code.push_back(std::move(instruction));
    return here() - 1;
  }

  /// Appends an instruction with a new register as its result, and returns that register.
  template <typename Op>
  auto define(Op instruction) {
    if constexpr (std::is_same_v<decltype(instruction.result), IntegerRegister>) {
      instruction.result = new_integer();
    } else {
      instruction.result = new_buffer();
    }
    const auto result = instruction.result;
    emit(std::move(instruction));
    return result;
  }

  IntegerRegister integer(int64_t value) { return define(op::LoadInteger{value}); }

  /// Makes the Jump or JumpIf at `position` land on the next instruction.
  void land(uint32_t position) {
    Instruction& instruction = function_.code.at(position);
    auto* jump = std::get_if<op::Jump>(&instruction);
    (jump != nullptr ? jump->target : std::get<op::JumpIf>(instruction).target) = here();
  }

  /// Appends a Return and gives up the function.
  Function finish() {
    emit(op::Return{});
    return std::move(function_);
  }

 private:
  Function function_;
};

}  // namespace ingot::vm
