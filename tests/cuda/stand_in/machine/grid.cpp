#include "tests/cuda/stand_in/machine/grid.h"

#include <algorithm>

#include "tests/cuda/stand_in/fault.h"
#include "tests/cuda/stand_in/machine/global_races.h"
#include "tests/cuda/stand_in/machine/shared_memory.h"
#include "tests/cuda/stand_in/machine/warp.h"

namespace ingot::stand_in {
namespace {

Extents position(uint64_t index, const Extents& extents) {
  return {static_cast<uint32_t>(index % extents[0]), static_cast<uint32_t>(index / extents[0] % extents[1]),
          static_cast<uint32_t>(index / extents[0] / extents[1])};
}

void set_registers(Warp& warp, Slot first, const Extents& values) {
  for (int axis = 0; axis < 3; ++axis) warp[first + axis].fill(values[axis]);
}

/// Lanes of a warp that are at the same instruction.
struct Path {
  uint32_t next;
  Mask lanes;
  /// For other lanes to reach that instruction, or to exit.
  bool is_waiting = false;
};

/// Runs a warp. Lanes that have diverged take turns, those furthest behind first, and join when they meet.
class WarpRunner {
 public:
  WarpRunner(const Kernel& kernel, Warp warp) : warp(std::move(warp)), kernel_(kernel) {}

  void start(Mask lanes) {
    warp.restart(kernel_, lanes);
    paths_ = {{0, lanes}};
  }

  /// Returns the barrier that the warp has reached, or null once it has exited.
  const Instruction* run_to_barrier() {
    while (!paths_.empty()) {
      const auto chosen = std::ranges::find(paths_, false, &Path::is_waiting);
      if (chosen == paths_.end()) stop_at_deadlock();
      const Path path = *chosen;
      const auto ahead = paths_.erase(chosen);
      if (run_path(path, ahead == paths_.end() ? kernel_.code.size() : ahead->next)) return current;
    }
    return nullptr;
  }

  Warp warp;
  const Instruction* current = nullptr;

 private:
  /// Runs up to `limit`, or through the first instruction that steers. Returns whether that was a barrier.
  bool run_path(Path path, uint32_t limit) {
    for (; path.next != limit; ++path.next) {
      current = &kernel_.code[path.next];
      const Mask holds = current->guard == kZero ? 0 : warp.where(current->guard);
      const Mask lanes = path.lanes & (current->runs_if ? holds : ~holds);
      if (lanes == 0) continue;
      if (current->flow != Flow::Next) {
        add({path.next + 1, path.lanes & ~lanes});
        return steer({path.next, lanes});
      }
      current->action(warp, lanes);
      if (warp.shared.banks) warp.shared.banks->end_instruction();
    }
    add(path);
    return false;
  }

  bool steer(Path path) {
    if (current->flow == Flow::Branch) {
      add({current->target, path.lanes});
    } else if (current->flow == Flow::Exit) {
      warp.live &= ~path.lanes;
      for (Path& other : paths_) other.is_waiting = false;
    } else if (missing_lanes(path.lanes) != 0) {
      add({path.next, path.lanes, true});
    } else {
      warp.lane = std::countr_zero(path.lanes);
      if (current->action) current->action(warp, path.lanes);
      if (warp.shared.banks) warp.shared.banks->end_instruction();
      add({path.next + 1, path.lanes});
      return current->flow == Flow::Barrier;
    }
    return false;
  }

  Mask missing_lanes(Mask present) {
    Mask wanted = 0;
    for_lanes(present, [&](int lane) {
      warp.lane = lane;
      const auto members = static_cast<Mask>(warp[current->members][lane]);
      if ((members >> lane & 1) == 0)
        stop(Status::IllegalInstruction, "the thread is not in its own member mask, {:#010x}", members);
      wanted |= members;
    });
    return wanted & warp.live & ~present;
  }

  /// Keeps the paths in the order of the code.
  void add(Path path) {
    if (path.lanes == 0) return;
    const auto place = std::ranges::lower_bound(paths_, path.next, {}, &Path::next);
    if (place != paths_.end() && place->next == path.next) {
      *place = {path.next, place->lanes | path.lanes};
    } else {
      paths_.insert(place, path);
    }
  }

  [[noreturn]] void stop_at_deadlock() {
    current = &kernel_.code[paths_[0].next];
    const Mask missing = missing_lanes(paths_[0].lanes);
    stop(Status::LaunchFailed, "deadlock: lanes {:#010x} never come here; some wait at line {}", missing,
         kernel_.code[paths_.back().next].source->line);
  }

  const Kernel& kernel_;
  std::vector<Path> paths_;
};

class BlockRunner {
 public:
  BlockRunner(const Kernel& kernel, const Launch& launch, GlobalMemory& memory)
      : kernel_(kernel),
        launch_(launch),
        shared_(kernel, launch.dynamic_shared_bytes),
        races_(kernel.global_cell_bytes) {
    if (launch.counts_conflicts) shared_.banks.emplace();
    for (int index = 0; index * kWarpSize < volume(launch.block); ++index) {
      Warp& warp =
          runners_.emplace_back(kernel, Warp(kernel, index, memory, races_, shared_, launch.arguments)).warp;
      set_registers(warp, kBlockSize, launch.block);
      set_registers(warp, kGridSize, launch.grid);
      for (warp.lane = 0; warp.lane < kWarpSize; ++warp.lane) {
        const Extents thread = position(warp.thread(), launch.block);
        for (int axis = 0; axis < 3; ++axis) warp[kThreadIndex + axis][warp.lane] = thread[axis];
      }
    }
  }

  void run(const Extents& block) {
    shared_.start_block();
    races_.start_block();
    for (WarpRunner& runner : runners_) {
      const uint64_t threads = volume(launch_.block) - runner.warp.index * kWarpSize;
      runner.start(threads >= kWarpSize ? kAllLanes : (Mask{1} << threads) - 1);
      set_registers(runner.warp, kBlockIndex, block);
    }
    while (run_to_barrier(block)) {
      shared_.block_barrier();
      races_.block_barrier();
    }
  }

  const std::optional<Banks>& banks() const { return shared_.banks; }

 private:
  /// Returns false once every thread has exited. A barrier does not wait for those that have.
  bool run_to_barrier(const Extents& block) {
    const Instruction* barrier = nullptr;
    for (WarpRunner& runner : runners_) {
      try {
        const Instruction* reached = runner.run_to_barrier();
        if (barrier == nullptr) barrier = reached;
        if (reached != nullptr && reached != barrier)
          stop(Status::LaunchFailed, "other warps wait at the barrier of line {}", barrier->source->line);
      } catch (const Fault& fault) {
        const syntax::Instruction& source = *runner.current->source;
        const Extents thread = position(runner.warp.thread(), launch_.block);
        stop(fault.status, "kernel {}, line {} ({}), block ({}, {}, {}), thread ({}, {}, {}): {}",
             kernel_.source->name, source.line, source.opcode, block[0], block[1], block[2], thread[0],
             thread[1], thread[2], fault.what());
      }
    }
    return barrier != nullptr;
  }

  const Kernel& kernel_;
  const Launch& launch_;
  SharedMemory shared_;
  GlobalRaces races_;
  std::vector<WarpRunner> runners_;
};

}  // namespace

void run_grid(const Kernel& kernel, const Launch& launch, GlobalMemory& memory) {
  BlockRunner runner(kernel, launch, memory);
  // Blocks may run in any order. Going backwards exposes a kernel that counts on the order of a loop.
  for (uint64_t block = volume(launch.grid); block-- > 0;) runner.run(position(block, launch.grid));
  if (const std::optional<Banks>& banks = runner.banks())
    fmt::print(stderr, "stand-in banks: {}: {} conflicts in {} accesses\n", kernel.source->name,
               banks->conflicts, banks->phases);
}

}  // namespace ingot::stand_in
