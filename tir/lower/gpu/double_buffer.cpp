// A marked loop comes here as
//
//   for k { barrier; shared = fetch(k); barrier; use(shared) }
//
// and leaves with one barrier in each iteration, and with its loads on their way while it computes:
//
//   barrier; shared[0] = fetch(0)
//   for k { barrier; registers = fetch(k + 1); use(shared[k % 2]); shared[(k + 1) % 2] = registers }

#include <algorithm>

#include "tir/ir/hints.h"
#include "tir/lower/gpu/kernel.h"
#include "tir/lower/gpu/passes.h"
#include "tir/lower/passes.h"

namespace ingot::tir {
namespace {

/// A fetch cut in two, with registers in between.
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

Halves cut(const Stmt& fetch, std::vector<const For*> loops, std::vector<Buffer>& registers) {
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
  if (const auto* loop = fetch.as<For>()) loops.push_back(loop);
  std::vector<Stmt> stores;
  const Stmt load = map_children(fetch, [&](const Stmt& child) {
    const Halves halves = cut(child, loops, registers);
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
      return loop != nullptr && loop->annotations.contains(hint::kDoubleBuffer) ? pipeline(*loop) : statement;
    });
    return rewrite(pipelined, [&](const Stmt& statement) -> Stmt {
      const auto* allocation = statement.as<Allocate>();
      const bool has_grown = allocation != nullptr && doubled_.contains(allocation->buffer);
      return has_grown ? Allocate{doubled_.at(allocation->buffer), allocation->body} : statement;
    });
  }

 private:
  /// The hint is dropped if the loop is not of the right form.
  Stmt pipeline(For loop) {
    loop.annotations.erase(hint::kDoubleBuffer);
    const std::vector<Stmt> parts = statements_of(loop.body);
    if (parts.empty() || !parts.front().as<Barrier>()) return loop;
    const auto barrier = std::ranges::find_if(parts.begin() + 1, parts.end(), &Stmt::as<Barrier>);
    if (barrier == parts.end()) return loop;
    const Stmt fetch = sequence({parts.begin() + 1, barrier});
    const Stmt use = sequence({barrier + 1, parts.end()});
    if (!fetch || !is_fetch(fetch) || !can_run_ahead(fetch, use)) return loop;

    for (const Access& access : accesses_of(fetch)) {
      const Buffer& tile = access.buffer;
      if (may_write(access) && !doubled_.contains(tile))
        doubled_[tile] = Buffer(tile->name, tile->dtype, {2 * half_of(tile)}, tile->scope);
    }
    std::vector<Buffer> registers;
    const Halves halves = cut(fetch, {}, registers);
    const auto for_step = [&](const Stmt& statement, const Expr& step) {
      return If{step < loop.extent, substitute(in_own_half(statement, loop.var), {{loop.var, step}})};
    };
    const Stmt first = for_step(sequence({halves.load, halves.store}), 0);
    loop.body = sequence({Barrier{}, for_step(halves.load, loop.var + 1), in_own_half(use, loop.var),
                          for_step(halves.store, loop.var + 1)});
    Stmt result = sequence({Barrier{}, first, loop});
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

  /// A whole number of the widest vectors keeps the second half aligned.
  static int64_t half_of(const Buffer& tile) {
    const auto lanes = static_cast<int64_t>(16 / runtime::size_of(tile->dtype));
    return (tile->shape[0].integer() + lanes - 1) / lanes * lanes;
  }

  Stmt in_own_half(const Stmt& statement, const Var& step) const {
    return rewrite_accesses(statement, [&](Access& access) {
      if (!doubled_.contains(access.buffer)) return;
      access.indices[0] = floor_mod(step, 2) * half_of(access.buffer) + access.indices[0];
      access.buffer = doubled_.at(access.buffer);
    });
  }

  const Stmt& kernel_;
  std::unordered_map<Buffer, Buffer> doubled_;
};

}  // namespace

Function double_buffer(const Function& function) {
  return map_kernels(function, [](const Stmt& kernel) { return Pipeliner(kernel).run(); });
}

}  // namespace ingot::tir
