#pragma once

// A kernel that has been decoded, with every name resolved and every call inlined.

#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "tests/cuda/stand_in/ptx/syntax.h"

namespace ingot::stand_in {

inline constexpr int kWarpSize = 32;

/// A bit for each lane of a warp.
using Mask = uint32_t;
inline constexpr Mask kAllLanes = ~Mask{0};

template <typename Visit>
[[gnu::always_inline]] inline void for_lanes(Mask lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

/// One register of a whole warp. The bits above a value's width mean nothing, and readers ignore them.
using Register = std::array<uint64_t, kWarpSize>;
/// The number of a register. Constants have registers too, so that all operands are read alike.
using Slot = uint32_t;

/// The registers that every kernel has. Those from kThreadIndex to kGridSize are three each.
enum FixedSlot : Slot {
  kZero,
  kDiscard,
  kCarry,
  kLane,
  kThreadIndex,
  kBlockSize = kThreadIndex + 3,
  kBlockIndex = kBlockSize + 3,
  kGridSize = kBlockIndex + 3,
  kFixedSlots = kGridSize + 3,
};

/// What an undefined value holds: a NaN in every float type, and no valid address.
inline constexpr uint64_t kPoison = 0x7fff7fa5'7fff7fa5;

struct Warp;
/// Runs an instruction for some lanes.
using Action = std::function<void(Warp&, Mask)>;

enum class Flow : uint8_t {
  Next,
  Branch,
  Exit,
  /// Waits for the lanes named by `members`.
  Collective,
  /// Waits for the whole block.
  Barrier,
};

struct Instruction {
  Action action;
  Flow flow = Flow::Next;
  /// It runs in the lanes where the guard has the value `runs_if`.
  bool runs_if = false;
  Slot guard = kZero;
  Slot members = kZero;
  uint32_t target = 0;
  const syntax::Instruction* source = nullptr;
};

struct Region {
  uint64_t start;
  uint64_t bytes;
};

/// The variables of shared or local memory. Gaps between them expose an access past the end of one, and each
/// is aligned no better than it asked to be.
struct Layout {
  std::vector<Region> variables;
  /// Without the gaps.
  uint64_t bytes = 0;

  uint64_t end() const { return variables.empty() ? 0 : variables.back().start + variables.back().bytes; }
  /// Returns the address.
  uint64_t add(uint64_t size, uint64_t alignment);
};

struct Kernel {
  const syntax::Function* source;
  std::vector<Instruction> code;
  Slot slots = kFixedSlots;
  std::vector<std::pair<Slot, uint64_t>> constants;
  /// Where each lies in the launch's bytes of arguments.
  std::vector<Region> parameters;
  Layout local;
  /// The last variable is the dynamic shared memory, whose size comes with a launch.
  Layout shared;
  /// The smallest access that can reach shared memory. Races are tracked in cells of this size.
  uint32_t shared_cell_bytes = 16;
  /// Likewise, the smallest store that can reach global memory.
  uint32_t global_cell_bytes = 16;
};

}  // namespace ingot::stand_in
