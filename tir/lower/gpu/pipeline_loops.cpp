// A marked loop comes here as
//
//   for k { barrier; shared = fetch(k); barrier; use(shared) }
//
// and leaves with one barrier in each iteration, and with its fetches on their way while it computes. With
// three stages:
//
//   barrier; async shared[0] = fetch(0); wait 1; async shared[1] = fetch(1)
//   for k { wait 1; barrier; async shared[(k + 2) % 3] = fetch(k + 2); use(shared[k % 3]) }
//
// A fetch that is more than a copy loads into registers before the use, and stores those after it.

#include <algorithm>
#include <charconv>

#include "tir/ir/hints.h"
#include "tir/lower/gpu/kernel.h"
#include "tir/lower/gpu/passes.h"
#include "tir/lower/passes.h"

namespace ingot::tir {
namespace {

/// A fetch cut in two: what comes before the use, and what comes after it.
struct Halves {
  Stmt load;
  Stmt store;
};

/// Whether a statement does nothing but fill shared memory from main memory, in loops of known length.
bool is_fetch(const Stmt& statement) {
  bool result = std::ranges::all_of(accesses_of(statement), [](const Access& access) {
    return access.buffer->scope == (access.kind == Access::Kind::Write ? "shared" : "global");
  });
  visit(statement, [&](const Stmt& part) {
    const auto* loop = part.as<For>();
    const auto* branch = part.as<If>();
    result &= (loop != nullptr && loop->extent.is_integer()) || (branch != nullptr && !branch->otherwise) ||
              part.as<Store>() != nullptr || part.as<Sequence>() != nullptr;
  });
  return result;
}

/// Whether a vectorized loop copies aligned runs that the hardware can move by itself.
bool is_plain_copy(const For& loop) {
  Analyzer analyzer;
  return contains<For>(fit_vector(loop, analyzer), [](const For& lanes) {
    const auto* store = lanes.body.as<Store>();
    return lanes.kind == LoopKind::Vectorized && store != nullptr && store->buffer->scope == "shared" &&
           lanes.extent.integer() * runtime::size_of(store->buffer->dtype) >= 4 && as_copy(store->value);
  });
}

Stmt asynchronous(const Stmt& fetch) {
  return rewrite(fetch, [](const Stmt& statement) -> Stmt {
    const auto* store = statement.as<Store>();
    return store != nullptr ? Store{store->buffer, store->indices, store->value, store->mask, true}
                            : statement;
  });
}

struct Depth {
  int64_t stages = 2;
  bool may_be_async = false;
};

/// Takes the hints off the loop.
Depth take_depth(For& loop) {
  Depth depth;
  if (const auto hint = loop.annotations.extract(hint::kPipeline)) {
    std::from_chars(hint.mapped().data(), hint.mapped().data() + hint.mapped().size(), depth.stages);
    depth = {std::clamp<int64_t>(depth.stages, 2, hint::kMostStages), true};
  }
  loop.annotations.erase(hint::kDoubleBuffer);
  return depth;
}

Halves cut(const Stmt& fetch, const Depth& depth, std::vector<const For*> loops,
           std::vector<Buffer>& registers) {
  if (const auto* store = fetch.as<Store>()) {
    Expr index = 0;
    int64_t count = 1;
    for (const For* loop : loops) {
      index = index * loop->extent + loop->var;
      count *= loop->extent.integer();
    }
    const Buffer staged =
        registers.emplace_back(store->buffer->name + "_next", store->buffer->dtype, Shape{count}, "local");
    return {Store{staged, {index}, store->value}, Store{store->buffer, store->indices, staged({index})}};
  }
  if (const auto* loop = fetch.as<For>()) {
    if (depth.may_be_async && loop->kind == LoopKind::Vectorized && is_plain_copy(*loop))
      return {asynchronous(fetch), {}};
    loops.push_back(loop);
  }
  std::vector<Stmt> stores;
  const Stmt load = map_children(fetch, [&](const Stmt& child) {
    const Halves halves = cut(child, depth, loops, registers);
    stores.push_back(halves.store);
    return halves.load;
  });
  size_t next = 0;
  return {load, map_children(fetch, [&](const Stmt&) { return stores[next++]; })};
}

class Pipeliner {
 public:
  explicit Pipeliner(const Stmt& kernel) : kernel_(kernel) {}

  Stmt run() {
    const Stmt pipelined = rewrite(kernel_, [&](const Stmt& statement) {
      const auto* loop = statement.as<For>();
      const bool is_marked = loop != nullptr && (loop->annotations.contains(hint::kPipeline) ||
                                                 loop->annotations.contains(hint::kDoubleBuffer));
      return is_marked ? pipeline(*loop) : statement;
    });
    return rewrite(pipelined, [&](const Stmt& statement) -> Stmt {
      const auto* allocation = statement.as<Allocate>();
      const bool has_grown = allocation != nullptr && staged_.contains(allocation->buffer);
      return has_grown ? Allocate{staged_.at(allocation->buffer), allocation->body} : statement;
    });
  }

 private:
  /// The hint is dropped if the loop is not of the right form.
  Stmt pipeline(For loop) {
    const Depth depth = take_depth(loop);
    const std::vector<Stmt> parts = statements_of(loop.body);
    if (parts.empty() || !parts.front().as<Barrier>()) return loop;
    const auto barrier = std::ranges::find_if(parts.begin() + 1, parts.end(), &Stmt::as<Barrier>);
    if (barrier == parts.end()) return loop;
    const Stmt fetch = sequence({parts.begin() + 1, barrier});
    const Stmt use = sequence({barrier + 1, parts.end()});
    if (!fetch || !is_fetch(fetch) || !can_run_ahead(fetch, use)) return loop;

    for (const Access& access : accesses_of(fetch)) {
      const Buffer& tile = access.buffer;
      if (may_write(access) && !staged_.contains(tile))
        staged_[tile] = Buffer(tile->name, tile->dtype, {depth.stages * stage_length(tile)}, tile->scope);
    }
    std::vector<Buffer> registers;
    const Halves halves = cut(fetch, depth, {}, registers);
    const Expr stage = floor_mod(loop.var, depth.stages);
    const auto for_step = [&](const Stmt& statement, const Expr& step) -> Stmt {
      if (!statement) return {};
      return If{step < loop.extent, substitute(in_stage(statement, stage), {{loop.var, step}})};
    };
    const int64_t ahead = depth.stages - 1;
    const Stmt wait = contains<Store>(halves.load, std::mem_fn(&Store::is_async)) ? Wait{ahead - 1} : Stmt();
    std::vector<Stmt> steps{Barrier{}};
    for (int64_t step = 0; step < ahead; ++step)
      steps.push_back(
          sequence({step > 0 ? wait : Stmt(), for_step(sequence({halves.load, halves.store}), step)}));
    loop.body = sequence({wait, Barrier{}, for_step(halves.load, loop.var + ahead), in_stage(use, stage),
                          for_step(halves.store, loop.var + ahead)});
    Stmt result = sequence({sequence(steps), loop});
    for (const Buffer& staged : registers) result = Allocate{staged, result};
    return result;
  }

  /// Whether the fetch needs nothing that the loop writes, and only the rest of the loop reads its tiles.
  bool can_run_ahead(const Stmt& fetch, const Stmt& use) const {
    const std::vector<Access> fetched = accesses_of(fetch);
    const std::vector<Access> used = accesses_of(use);
    const std::vector<Access> all = accesses_of(kernel_);
    return std::ranges::all_of(fetched, [&](const Access& access) {
      const auto count = [&](const auto& list) {
        return std::ranges::count(list, access.buffer, &Access::buffer);
      };
      const auto overwrites = [&](const Access& other) {
        return other.buffer == access.buffer && may_write(other);
      };
      return std::ranges::none_of(used, overwrites) &&
             (!may_write(access) || count(fetched) + count(used) == count(all));
    });
  }

  /// A whole number of the widest vectors keeps the later stages aligned.
  static int64_t stage_length(const Buffer& tile) {
    const auto lanes = static_cast<int64_t>(kPieceBytes / runtime::size_of(tile->dtype));
    return (tile->shape[0].integer() + lanes - 1) / lanes * lanes;
  }

  Stmt in_stage(const Stmt& statement, const Expr& stage) const {
    return rewrite_accesses(statement, [&](Access& access) {
      if (!staged_.contains(access.buffer)) return;
      access.indices[0] = moved_by(access.indices[0], stage * stage_length(access.buffer));
      access.buffer = staged_.at(access.buffer);
    });
  }

  const Stmt& kernel_;
  std::unordered_map<Buffer, Buffer> staged_;
};

}  // namespace

Function pipeline_loops(const Function& function) {
  return map_kernels(function, [](const Stmt& kernel) { return Pipeliner(kernel).run(); });
}

}  // namespace ingot::tir
