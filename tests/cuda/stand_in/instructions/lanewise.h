#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "tests/cuda/stand_in/instructions/reader.h"
#include "tests/cuda/stand_in/machine/warp.h"

namespace ingot::stand_in {

/// The bits of one register in one lane.
using Word = uint64_t;

/// A destination and up to four sources.
struct Operands {
  Slot result;
  std::array<Slot, 4> sources{};

  /// Takes them from the instruction.
  static Operands read(Reader& reader, int count, const Type* type = nullptr) {
    Operands operands{reader.destination()};
    for (int i = 0; i < count; ++i) operands.sources[i] = reader.source(type);
    return operands;
  }
};

template <typename Function>
constexpr int kArity = std::is_invocable_v<Function, Word>               ? 1
                       : std::is_invocable_v<Function, Word, Word>       ? 2
                       : std::is_invocable_v<Function, Word, Word, Word> ? 3
                                                                         : 4;

/// The instruction that computes `function` of its sources in each lane.
template <typename Function>
Instruction lanewise(Operands operands, Function function) {
  return {[=](Warp& warp, Mask lanes) {
    const Function local = function;  // A copy that no store to a register can change.
    const auto [a, b, c, d] = operands.sources;
    Register* const registers = warp.registers.data();
    Register& result = registers[operands.result];
    const auto run = [&](int lane) {
      if constexpr (kArity<Function> == 1) {
        result[lane] = local(registers[a][lane]);
      } else if constexpr (kArity<Function> == 2) {
        result[lane] = local(registers[a][lane], registers[b][lane]);
      } else if constexpr (kArity<Function> == 3) {
        result[lane] = local(registers[a][lane], registers[b][lane], registers[c][lane]);
      } else {
        result[lane] = local(registers[a][lane], registers[b][lane], registers[c][lane], registers[d][lane]);
      }
    };
    if (lanes != kAllLanes) return for_lanes(lanes, run);
    for (int lane = 0; lane < kWarpSize; ++lane) run(lane);
  }};
}

/// The same, with as many sources from the instruction as `function` takes.
template <typename Function>
Instruction lanewise(Reader& reader, Function function, const Type* type = nullptr) {
  return lanewise(Operands::read(reader, kArity<Function>, type), function);
}

}  // namespace ingot::stand_in
