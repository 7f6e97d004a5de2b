#include <algorithm>

#include "tir/lower/gpu/kernel.h"
#include "tir/lower/gpu/passes.h"

namespace ingot::tir {
namespace {

using Level = GpuAxis::Level;

/// An access to memory that all threads see.
struct Touch {
  Buffer buffer;
  bool writes;
  /// The block or statement that it is part of.
  Stmt owner;
  ThreadLoops threads;
};
using Touches = std::vector<Touch>;

void append(Touches& touches, const Touches& more) {
  touches.insert(touches.end(), more.begin(), more.end());
}

/// A statement with its barriers, and what it leaves unprotected at either end.
struct Synchronized {
  Stmt statement;
  /// The accesses that may come before its first barrier, and after its last.
  Touches head;
  Touches tail;
  /// Whether every path through it has a barrier.
  bool waits = false;
};

class Synchronizer {
 public:
  explicit Synchronizer(const Stmt& kernel) {
    visit(kernel, [&](const Stmt& part) {
      if (const For* loop = as_bound(part, Level::Thread)) has_axis_[dimension_of(*loop)] = true;
    });
  }

  Synchronized run(const Stmt& statement) {
    if (!statement) return {};
    if (statement.as<Barrier>() != nullptr) return {.statement = statement, .waits = true};
    if (const auto* list = statement.as<Sequence>()) return run_sequence(*list);
    if (const auto* loop = statement.as<For>()) return run_loop(*loop, statement);
    if (is_plain_block(statement)) {
      const Touches touches = touches_of(accesses_of(statement), statement);
      return {statement, touches, touches};
    }
    // What the statement reads for itself comes before each of its children.
    const Touches own = touches_of(own_effects(statement), statement);
    if (statement.as<Call>() != nullptr) return {statement, own, own};
    Synchronized result{.head = own, .tail = own};
    Touches before = own;
    result.statement = map_children(statement, [&](const Stmt& child) {
      const Synchronized part = after(before, run(child));
      append(result.head, part.head);
      append(result.tail, part.tail);
      append(before, part.tail);
      return part.statement;
    });
    return result;
  }

 private:
  static bool is_plain_block(const Stmt& statement) {
    const auto* block = statement.as<Block>();
    return block != nullptr && !contains<Block>(block->body) && !contains<Barrier>(statement) &&
           !has_thread_loop(statement);
  }

  Touches touches_of(const std::vector<Access>& accesses, const Stmt& owner) const {
    Touches touches;
    for (const Access& access : accesses) {
      if (is_thread_private(access.buffer) || access.kind == Access::Kind::Prefetch) continue;
      touches.push_back({access.buffer, may_write(access), owner, threads_});
    }
    return touches;
  }

  /// Whether both accesses lie in the current iteration of a loop for every thread axis. Binding a loop
  /// promises that its iterations are independent, so they can then meet only within one thread.
  bool in_one_thread(const Touch& first, const Touch& second) const {
    for (size_t i = 0; i < threads_.size(); ++i) {
      if (has_axis_[i] && !threads_[i]) return false;
    }
    return first.threads == threads_ && second.threads == threads_;
  }

  bool conflicts(const Touch& first, const Touch& second) const {
    if (first.buffer != second.buffer || !(first.writes || second.writes)) return false;
    const bool is_same_owner = first.owner.get() == second.owner.get();
    // All the instances of a block that touch one element of its output run in one thread.
    if (is_same_owner && first.owner.as<Block>() != nullptr) return false;
    // Shared memory is about to be compacted, after which one element may serve several threads in turn.
    return !in_one_thread(first, second) || (first.buffer->scope == "shared" && !is_same_owner);
  }

  /// Starts `part` with a barrier if it could race with `earlier`.
  Synchronized after(const Touches& earlier, Synchronized part) const {
    const bool races = std::ranges::any_of(earlier, [&](const Touch& first) {
      return std::ranges::any_of(part.head, [&](const Touch& second) { return conflicts(first, second); });
    });
    return races ? Synchronized{sequence({Barrier{}, part.statement}), {}, part.tail, true} : part;
  }

  Synchronized run_sequence(const Sequence& list) {
    Synchronized result;
    std::vector<Stmt> statements;
    for (const Stmt& statement : list.statements) {
      const Synchronized part = after(result.tail, run(statement));
      statements.push_back(part.statement);
      if (!result.waits) append(result.head, part.head);
      if (part.waits) result.tail.clear();
      append(result.tail, part.tail);
      result.waits |= part.waits;
    }
    result.statement = sequence(statements);
    return result;
  }

  Synchronized run_loop(For loop, const Stmt& statement) {
    const ThreadLoops outer = threads_;
    if (is_bound_to(loop, Level::Thread)) threads_[dimension_of(loop)] = loop.var;
    Synchronized result = run(loop.body);
    threads_ = outer;
    const bool repeats = loop.kind != LoopKind::Bound && !loop.extent.is_integer(1);
    if (repeats) result = after(result.tail, result);
    result.waits = result.waits && loop.extent.is_integer() && loop.extent.integer() > 0;

    const Touches extent = touches_of(own_effects(statement), statement);
    result = after(extent, result);
    append(result.head, extent);
    append(result.tail, extent);
    // Removing blocks will move their initialisers out of the loops that they reduce over.
    visit(loop.body, [&](const Stmt& part) {
      const auto* block = part.as<Block>();
      if (block != nullptr && drives(loop, *block, AxisKind::Reduce)) {
        append(result.head, touches_of(accesses_of(block->init), part));
      }
    });
    // Peeling could give each thread a different range.
    if (has_meeting(result.statement)) loop.annotations.erase(kPeelAnnotation);
    loop.body = result.statement;
    result.statement = std::move(loop);
    return result;
  }

  std::array<bool, GpuAxis::kDimensions> has_axis_{};
  ThreadLoops threads_;
};

}  // namespace

Function insert_barriers(const Function& function) {
  return map_kernels(function, [](const Stmt& kernel) {
    For result = *Synchronizer(kernel).run(kernel).statement.as<For>();
    if (contains<Barrier>(kernel)) result.annotations[kOwnBarriersAnnotation] = "";
    return result;
  });
}

}  // namespace ingot::tir
