#include <algorithm>
#include <bit>

#include "tir/arith/analyzer.h"
#include "tir/ir/update.h"
#include "tir/lower/gpu/kernel.h"
#include "tir/lower/gpu/passes.h"

namespace ingot::tir {
namespace {

using Loops = std::vector<const For*>;

bool is_thread(const For* loop) { return is_bound_to(*loop, GpuAxis::Level::Thread); }

/// Copies of `loops` around `body`.
Stmt nest(const Loops& loops, Stmt body) {
  for (auto outer = loops.rbegin(); outer != loops.rend(); ++outer) {
    const For& loop = **outer;
    const LoopKind kind = loop.kind == LoopKind::Vectorized ? LoopKind::Serial : loop.kind;
    body = For{loop.var, loop.extent, body, kind, loop.thread};
  }
  return body;
}

template <typename Field>
std::vector<Expr> each(const Loops& loops, Field For::* field) {
  std::vector<Expr> exprs;
  for (const For* loop : loops) exprs.push_back(loop->*field);
  return exprs;
}

Loops joined(Loops first, const Loops& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Whether the threads of a kernel are whole warps, in which the iterations of `loop` are groups of lanes.
bool suits_shuffles(const For& loop, const Stmt& kernel) {
  std::array<int64_t, GpuAxis::kDimensions> extents{1, 1, 1};
  bool is_known = true;
  visit(kernel, [&](const Stmt& part) {
    const For* thread = as_bound(part, GpuAxis::Level::Thread);
    if (thread == nullptr) return;
    is_known &= thread->extent.is_integer() && thread->extent.integer() <= Gpu::kMostThreads;
    if (is_known)
      extents[dimension_of(*thread)] = std::max(extents[dimension_of(*thread)], thread->extent.integer());
  });
  return is_known && dimension_of(loop) == 0 && loop.extent.is_integer(extents[0]) &&
         (extents[0] % kWarpSize == 0 || kWarpSize % extents[0] == 0) &&
         extents[0] * extents[1] * extents[2] % kWarpSize == 0;
}

/// One block's reduction, as statements that need only barriers between them to be right on a GPU.
class Reduction {
 public:
  /// `loops` are all those around the block, and `loops[first]` is the outermost that it reduces over.
  Reduction(const Block& block, const Loops& loops, size_t first, const Stmt& kernel,
            std::vector<Buffer>& temporaries)
      : block_(block), temporaries_(temporaries) {
    sort_loops(loops, first);
    uses_shuffles_ = group_.size() == 1 && suits_shuffles(*group_[0], kernel);
    for (const Axis& axis : block.axes) bindings_[axis.var] = axis.binding;
    for (const Stmt& statement : statements_of(substitute(block.body, bindings_))) add_accumulator(statement);
  }

  /// Goes before the outermost reduction loop.
  Stmt start() const {
    return nest(joined(spatial_, group_),
                for_each([](const Accumulator& sum) { return assign(sum.partial, sum.update.identity); }));
  }

  /// Takes the place of the block.
  Stmt step() const {
    const Stmt steps = for_each([](const Accumulator& sum) { return sum.add(sum.partial, sum.update.term); });
    return block_.predicate ? If{block_.predicate, steps} : steps;
  }

  /// Goes after the outermost reduction loop.
  Stmt finish() const {
    const Stmt deliver = for_each([&](const Accumulator& sum) {
      if (!uses_shuffles_) return sum.add(sum.result, slot(sum, 0));
      if (group_size_ <= kWarpSize) return sum.add(sum.result, sum.of_warp);
      const Var warp("warp");
      return Stmt(
          For{warp, group_size_ / kWarpSize, sum.add(sum.result, slot(sum, warp)), LoopKind::Unrolled});
    });
    const Stmt last = If{all_of(spatial_guards_),
                         sequence({substitute(block_.init, bindings_), group_size_ > 0 ? deliver : Stmt()})};
    return nest(spatial_, sequence({uses_shuffles_ ? fold_in_warps() : fold_in_shared_memory(), last}));
  }

 private:
  struct Accumulator {
    Stmt add(const Expr& element, const Expr& term) const {
      return assign(element, tir::apply(update.op, {element, term}));
    }

    Update update;
    /// The element that the block updates, and the one in which a thread gathers its own terms.
    Expr result;
    Expr partial;
    /// With shuffles, the element in which each thread gets the sum of its part of a warp.
    Expr of_warp;
    /// One element for each thread of the GPU block, or with shuffles for each warp.
    Buffer exchange;
  };

  static Stmt assign(const Expr& element, const Expr& value) {
    return Store{element.buffer(), element.operands(), value};
  }

  /// Each stage folds the upper part of what is left onto the lower.
  Stmt fold_in_shared_memory() const {
    const Expr member = flatten_index(each(group_, &For::var), each(group_, &For::extent));
    std::vector<Stmt> stages{nest(
        group_, for_each([&](const Accumulator& sum) { return assign(slot(sum, member), sum.partial); }))};
    for (int64_t left = group_size_; left > 1;) {
      const auto lower = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(left)) / 2);
      const Stmt fold = for_each(
          [&](const Accumulator& sum) { return sum.add(slot(sum, member), slot(sum, member + lower)); });
      stages.push_back(nest(group_, If{member < left - lower, fold}));
      left = lower;
    }
    return sequence(stages);
  }

  /// At each stage, both threads of a pair add the other's sum to their own, so all end with the same bits.
  Stmt fold_in_warps() const {
    const Expr member = group_[0]->var;
    return nest(group_, for_each([&](const Accumulator& sum) {
                  std::vector<Stmt> stages{assign(sum.of_warp, sum.partial)};
                  for (int64_t mask = std::min<int64_t>(group_size_, kWarpSize) / 2; mask > 0; mask /= 2) {
                    const Var other("other", sum.of_warp.type());
                    stages.emplace_back(
                        Let{other, apply(Op::ShuffleXor, {sum.of_warp, mask}), sum.add(sum.of_warp, other)});
                  }
                  if (group_size_ > kWarpSize) {
                    stages.emplace_back(If{equal(floor_mod(member, kWarpSize), 0),
                                           assign(slot(sum, floor_div(member, kWarpSize)), sum.of_warp)});
                  }
                  return sequence(stages);
                }));
  }

  [[noreturn]] void refuse(std::string_view reason) const {
    throw Error("block \"{}\" cannot reduce across threads: {}", block_.name, reason);
  }

  void sort_loops(const Loops& loops, size_t first) {
    ThreadLoops innermost;
    for (const For* loop : loops) {
      if (is_thread(loop)) innermost[dimension_of(*loop)] = loop->var;
    }
    spatial_guards_ = conjuncts(block_.predicate);
    for (size_t i = 0; i < loops.size(); ++i) {
      const For* loop = loops[i];
      const bool is_spatial = drives(*loop, block_, AxisKind::Spatial);
      if (i < first || !drives(*loop, block_, AxisKind::Reduce)) {
        if (i >= first && is_spatial) spatial_.push_back(loop);
        const bool is_kept = i < first || is_spatial;
        if (is_kept && is_thread(loop) && innermost[dimension_of(*loop)] == loop->var)
          other_threads_.push_back(loop);
        continue;
      }
      if (is_spatial) refuse(fmt::format("loop \"{}\" walks both spatial and reduce axes", loop->var.name()));
      std::erase_if(spatial_guards_, [&](const Expr& guard) { return uses(guard, loop->var); });
      if (loop->kind != LoopKind::Bound) continue;
      if (!is_thread(loop)) refuse(fmt::format("it reduces over {}; use rfactor first", loop->thread));
      group_.push_back(loop);
    }
    const Expr size = simplify(product(each(group_, &For::extent)));
    if (!size.is_integer()) refuse("their number is not a constant");
    group_size_ = size.integer();
  }

  Buffer new_temporary(const Buffer& result, std::string_view role, const Shape& shape,
                       const std::string& scope) {
    return temporaries_.emplace_back(fmt::format("{}_{}", result->name, role), result->dtype, shape, scope);
  }

  void add_accumulator(const Stmt& statement) {
    const auto* guard = statement.as<If>();
    const auto* store = (guard != nullptr && !guard->otherwise ? guard->then : statement).as<Store>();
    std::optional<Update> update = store != nullptr ? as_update(*store) : std::nullopt;
    if (!update)
      refuse("each statement must add, multiply, or take the min, max, and, or or xor into an element");
    if (guard != nullptr) update->term = if_else(guard->condition, update->term, update->identity);
    for (const Access& written : accesses_of(block_.body)) {
      if (may_write(written) &&
          std::ranges::count(accesses_of(update->term), written.buffer, &Access::buffer) != 0) {
        refuse(fmt::format("a term depends on the running value of \"{}\"", written.buffer->name));
      }
    }
    const Loops own = joined(spatial_, group_);
    const Buffer partial = new_temporary(store->buffer, "partial", each(own, &For::extent), "local");
    Shape threads = each(other_threads_, &For::extent);
    threads.emplace_back(uses_shuffles_ ? ceil_div(group_size_, kWarpSize) : group_size_);
    const Buffer of_warp = new_temporary(store->buffer, "warp", each(spatial_, &For::extent), "local");
    accumulators_.push_back({*update, store->buffer(store->indices), partial(each(own, &For::var)),
                             of_warp(each(spatial_, &For::var)),
                             new_temporary(store->buffer, "exchange", simplify(threads), "shared")});
  }

  Expr slot(const Accumulator& sum, const Expr& member) const {
    std::vector<Expr> indices = each(other_threads_, &For::var);
    indices.push_back(member);
    return sum.exchange(indices);
  }

  Stmt for_each(const std::function<Stmt(const Accumulator&)>& make) const {
    std::vector<Stmt> statements;
    for (const Accumulator& sum : accumulators_) statements.push_back(make(sum));
    return sequence(statements);
  }

  const Block& block_;
  std::vector<Buffer>& temporaries_;
  Substitution bindings_;
  /// The threadIdx loops that are reduced over, and the rest, which tell the groups apart.
  Loops group_;
  Loops other_threads_;
  int64_t group_size_ = 0;
  bool uses_shuffles_ = false;
  /// The spatial loops inside the outermost reduction loop.
  Loops spatial_;
  std::vector<Expr> spatial_guards_;
  std::vector<Accumulator> accumulators_;
};

/// The result is initialised and delivered only after `loop`, so nothing else in there may touch it.
void check_sole_user(const Block& block, const Stmt& loop) {
  const std::vector<Access> own = accesses_of(block);
  const std::vector<Access> all = accesses_of(loop);
  for (const Access& access : own) {
    const auto count = [&](const auto& list) {
      return std::ranges::count(list, access.buffer, &Access::buffer);
    };
    if (!may_write(access) || count(all) == count(own)) continue;
    throw Error(
        "block \"{}\" cannot reduce across threads: something else in its reduction loops uses \"{}\"",
        block.name, access.buffer->name);
  }
}

class Rewriter {
 public:
  explicit Rewriter(std::vector<Buffer>& temporaries) : temporaries_(temporaries) {}

  Stmt rewrite(const Stmt& statement) {
    const auto* block = statement.as<Block>();
    if (block != nullptr && reduces_across_threads(*block)) return rewrite_block(*block);
    path_.push_back({statement});
    const Stmt result = map_children(statement, [&](const Stmt& child) { return rewrite(child); });
    const Ancestor done = std::move(path_.back());
    path_.pop_back();
    if (!done.before) return result;
    const Stmt stages = sequence({done.before, result, done.after});
    const bool is_in_kernel = std::ranges::any_of(path_, [](const Ancestor& ancestor) {
      return ancestor.statement.as<For>() != nullptr && ancestor.statement.as<For>()->kind == LoopKind::Bound;
    });
    if (is_in_kernel) return stages;
    visit(statement, [&](const Stmt& part) {
      if (const For* loop = as_bound(part, GpuAxis::Level::Block)) {
        throw Error(
            "loop \"{}\" is bound to {}, so it must lie outside loop \"{}\", which reduces across threads",
            loop->var.name(), loop->thread, statement.as<For>()->var.name());
      }
    });
    // A bound loop of one iteration keeps the stages in one kernel.
    return For{Var("kernel"), 1, stages, LoopKind::Bound, "vthread"};
  }

 private:
  struct Ancestor {
    Stmt statement;
    Stmt before;
    Stmt after;
  };

  static bool reduces(const Ancestor& ancestor, const Block& block) {
    const auto* loop = ancestor.statement.as<For>();
    return loop != nullptr && drives(*loop, block, AxisKind::Reduce);
  }

  bool reduces_across_threads(const Block& block) const {
    return std::ranges::any_of(path_, [&](const Ancestor& ancestor) {
      return reduces(ancestor, block) && ancestor.statement.as<For>()->kind == LoopKind::Bound;
    });
  }

  Stmt rewrite_block(const Block& block) {
    Loops loops;
    Ancestor* outermost = nullptr;
    size_t first = 0;
    for (Ancestor& ancestor : path_) {
      if (outermost == nullptr && reduces(ancestor, block)) {
        outermost = &ancestor;
        first = loops.size();
      }
      if (const auto* loop = ancestor.statement.as<For>()) {
        loops.push_back(loop);
      } else if (outermost != nullptr && ancestor.statement.as<Sequence>() == nullptr) {
        throw Error(
            "block \"{}\" cannot reduce across threads: only loops may lie between its reduction loops and "
            "it",
            block.name);
      }
    }
    check_sole_user(block, outermost->statement);
    const auto starts_kernel = [&](const Ancestor& ancestor) {
      const auto* loop = ancestor.statement.as<For>();
      return &ancestor == outermost || (loop != nullptr && loop->kind == LoopKind::Bound);
    };
    const Reduction reduction(block, loops, first, std::ranges::find_if(path_, starts_kernel)->statement,
                              temporaries_);
    outermost->before = sequence({outermost->before, reduction.start()});
    outermost->after = sequence({outermost->after, reduction.finish()});
    return reduction.step();
  }

  std::vector<Buffer>& temporaries_;
  std::vector<Ancestor> path_;
};

}  // namespace

Function reduce_across_threads(const Function& function) {
  Function result = function;
  result.body = Rewriter(result.temporaries).rewrite(function.body);
  return result;
}

}  // namespace ingot::tir
