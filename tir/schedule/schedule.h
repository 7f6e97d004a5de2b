#pragma once

#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tir/ir/traverse.h"
#include "tir/schedule/error.h"
#include "tir/schedule/intrinsic.h"
#include "tir/schedule/trace.h"

namespace ingot::tir {

/// Loops and blocks go by the names that the printed program shows, which a schedule keeps unique.
struct LoopRef {
  bool operator==(const LoopRef&) const = default;
  std::string name;
};
struct BlockRef {
  bool operator==(const BlockRef&) const = default;
  std::string name;
};

/// What `split` does when the factor may not divide the extent.
enum class Tail : uint8_t {
  Guard,  ///< Every iteration checks that it is in range.
  Peel,   ///< Only the last, partial tile checks.
};

/// No tile is larger, which keeps products of factors far from overflowing.
inline constexpr int64_t kLargestFactor = int64_t{1} << 31;

/// The names of loops or blocks.
template <typename Ref>
std::vector<std::string> names_of(const std::vector<Ref>& refs) {
  std::vector<std::string> names;
  for (const Ref& ref : refs) names.push_back(ref.name);
  return names;
}

/// Transforms a tensor program step by step without changing what it computes, and records the steps.
/// A primitive that cannot be applied throws ScheduleError and leaves the schedule as it was.
class Schedule {
 public:
  /// `seed` is for the sampling primitives.
  explicit Schedule(Function function, uint64_t seed = 0);

  const Function& function() const { return function_; }
  const Trace& trace() const { return trace_; }

  // Queries.

  /// All blocks, in program order.
  std::vector<BlockRef> blocks() const;
  /// The loops around a block, outermost first.
  std::vector<LoopRef> loops(const BlockRef& block) const;
  /// The other blocks that write what this one reads, and that read what it writes.
  std::vector<BlockRef> producers(const BlockRef& block) const;
  std::vector<BlockRef> consumers(const BlockRef& block) const;
  Block get(const BlockRef& block) const;
  For get(const LoopRef& loop) const;
  /// The size, loop variable or sampled value of that name, or null.
  Expr variable(const std::string& name) const;
  /// Puts in the numbers that sampled values stand for.
  Expr value_of(const Expr& expr) const;

  // Loops.

  /// Returns the outer loop and the inner one, whose extent is `factor`.
  std::pair<LoopRef, LoopRef> split(const LoopRef& loop, const Expr& factor, Tail tail = Tail::Guard);
  /// Joins loops that are directly nested, outermost first.
  LoopRef fuse(const std::vector<LoopRef>& loops);
  /// Puts loops of one nest in this order, within the places that they held.
  void reorder(const std::vector<LoopRef>& loops);
  /// Runs the iterations before `point` and the rest in two loops, each with its own copy of the blocks, and
  /// drops the guards that each does not need. The first copy keeps the names.
  std::pair<LoopRef, LoopRef> partition(const LoopRef& loop, const Expr& point);
  void parallel(const LoopRef& loop);
  void vectorize(const LoopRef& loop);
  void unroll(const LoopRef& loop);
  /// Runs the iterations on a GPU axis: "blockIdx.x", "threadIdx.y", "vthread" and so on.
  void bind(const LoopRef& loop, const std::string& thread);
  /// For a loop that fills shared memory and then uses it: the fetches run `stages` - 1 iterations ahead.
  void pipeline(const LoopRef& loop, int64_t stages);
  void annotate(const LoopRef& loop, const std::string& key, const std::string& value);
  /// Starts each iteration of `loop` with a prefetch of `buffer[indices]`, in terms of the enclosing loops.
  void prefetch(const LoopRef& loop, const std::string& buffer, const std::vector<Expr>& indices);

  // Blocks.

  void annotate(const BlockRef& block, const std::string& key, const std::string& value);
  /// Makes the block read `buffer` from a copy in `scope`, and returns the block that copies.
  BlockRef cache_read(const BlockRef& block, const std::string& buffer, const std::string& scope);
  /// Makes the block write to a buffer in `scope`, and returns the block that copies from there.
  BlockRef cache_write(const BlockRef& block, const std::string& scope);
  /// Moves the temporary that the block writes to another scope.
  void set_scope(const BlockRef& block, const std::string& scope);
  /// Pads a dimension of the temporary that the block writes, so that its stride is `offset` more than a
  /// multiple of `factor`.
  void storage_align(const BlockRef& block, size_t dimension, int64_t factor, int64_t offset);
  /// Stores the element `indices` of a temporary at `positions`, which are expressions of those variables.
  void transform_layout(const std::string& buffer, const std::vector<Var>& indices,
                        const std::vector<Expr>& positions);
  /// Moves a producer under a loop of its consumers, to compute there what each iteration needs. It gets one
  /// new loop for each of its axes, in their order, even where the extent is one.
  void compute_at(const BlockRef& block, const LoopRef& loop);
  /// Moves a consumer under a loop of its producer, to use there what each iteration has finished.
  void reverse_compute_at(const BlockRef& block, const LoopRef& loop);
  void compute_inline(const BlockRef& block);
  void reverse_compute_inline(const BlockRef& block);
  /// Rounds the extent of a spatial axis, and of the temporary that the block writes, up to a multiple, so
  /// that whole tiles need no guard. The added instances repeat the last real one's reads wherever their own
  /// might be out of bounds, and nothing uses their results.
  void pad_axis(const BlockRef& block, size_t axis, int64_t multiple);

  // Reductions.

  /// Moves the initialiser to a block of its own before `loop`, with copies of the spatial loops from there
  /// inward, in the same order. Returns that block.
  BlockRef decompose_reduction(const BlockRef& block, const LoopRef& loop);
  /// Keeps one partial result for each iteration of a reduction loop, in a new last dimension, so that the
  /// loop becomes spatial. Returns the block of the partial results, which keeps the original loops. The
  /// original block follows in new loops, and combines them.
  BlockRef rfactor(const LoopRef& loop);

  // Tiles as single operations.

  /// Wraps a loop in a new block, whose axes are the loops outside that it uses.
  BlockRef blockize(const LoopRef& loop);
  /// Replaces the nest that starts at `loop` with the implementation of an intrinsic that describes it.
  BlockRef tensorize(const LoopRef& loop, const Intrinsic& intrinsic);

  // Sampling. The results stand for numbers in later primitives, so that a trace can be replayed with other
  // decisions. An empty decision is drawn at random.

  /// Factors whose product is the loop's extent, outermost first, with the last at most `largest_innermost`.
  /// The decision is the factors.
  std::vector<Var> sample_tiles(const LoopRef& loop, int64_t count, int64_t largest_innermost,
                                std::vector<int64_t> decision = {});
  /// One of the candidates. The decision is the one chosen.
  Var sample_choice(const std::vector<int64_t>& candidates, std::vector<int64_t> decision = {});

  // Names.

  /// Gives other names to what the last step returned.
  void name_results(const std::vector<std::string>& names);
  /// Gives other names to the innermost loops around a block.
  std::vector<LoopRef> name_loops(const BlockRef& block, const std::vector<std::string>& names);

 private:
  /// Runs a primitive on a copy of the program. If that throws no Refusal, keeps the copy, records the step
  /// and returns the names of its results.
  std::vector<std::string> apply(Step step, const std::function<void(Function&, Step&)>& primitive);
  /// The way to a block that may be given new loops: one that its loops were known to run in full.
  std::vector<Stmt> find_regular(const BlockRef& block) const;

  /// Notes that the blocks in a statement no longer run their domains in loops that could be made anew.
  void mark_irregular(const Stmt& statement);
  /// A number in [0, count), the same on every platform.
  size_t draw(size_t count);
  /// Makes variables for the decision of a sampling step.
  std::vector<Var> add_samples(Step& step, const std::string& stem);

  Function function_;
  Trace trace_;
  std::set<std::string> irregular_blocks_;
  /// The temporaries through which the program passes values from one iteration of a loop to the next.
  std::vector<Buffer> carriers_;
  Substitution samples_;
  uint64_t random_state_;
};

}  // namespace ingot::tir
