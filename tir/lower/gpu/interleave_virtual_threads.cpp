#include <algorithm>
#include <unordered_set>

#include "tir/lower/gpu/kernel.h"
#include "tir/lower/gpu/passes.h"

namespace ingot::tir {
namespace {

class Interleaver {
 public:
  explicit Interleaver(const For& loop) : loop_(loop) {
    if (!loop.extent.is_integer()) {
      throw Error("loop \"{}\" is bound to {}, so its extent must be a constant", loop.var.name(),
                  loop.thread);
    }
    visit(loop.body, [&](const Stmt& part) {
      if (const auto* allocation = part.as<Allocate>()) own_buffers_.insert(allocation->buffer);
    });
    // A buffer that differs between virtual threads makes those that are computed from it differ too.
    for (size_t known = SIZE_MAX; known != widened_.size();) {
      known = widened_.size();
      find_differing_buffers(loop.body);
    }
  }

  Stmt run() const { return loop_.extent.integer() > 0 ? sink(loop_.body) : Stmt(); }

 private:
  /// Whether the loop must stay around the whole statement.
  bool stops_at(const Stmt& statement) const {
    bool stops = std::ranges::any_of(own_effects(statement),
                                     [&](const Access& access) { return widened_.contains(access.buffer); });
    for_each_child(statement, nullptr, [&](const Expr& expr) { stops = stops || uses(expr, loop_.var); });
    if (const auto* loop = statement.as<For>(); loop != nullptr && loop->kind == LoopKind::Vectorized) {
      visit(loop->body, [&](const Stmt& part) { stops = stops || stops_at(part); });
    }
    return stops;
  }

  void find_differing_buffers(const Stmt& statement) {
    if (!stops_at(statement)) {
      for_each_child(statement, [&](const Stmt& child) { find_differing_buffers(child); });
      return;
    }
    for (const Access& access : accesses_of(statement)) {
      if (!may_write(access) || !own_buffers_.contains(access.buffer) || widened_.contains(access.buffer))
        continue;
      widened_[access.buffer] = with_slices(access.buffer, loop_.extent);
    }
  }

  Stmt with_widened_allocation(const Stmt& statement) const {
    const auto* allocation = statement.as<Allocate>();
    if (allocation == nullptr || !widened_.contains(allocation->buffer)) return statement;
    return Allocate{widened_.at(allocation->buffer), allocation->body};
  }

  Stmt sink(const Stmt& statement) const {
    if (!stops_at(statement)) {
      return with_widened_allocation(map_children(statement, [&](const Stmt& child) { return sink(child); }));
    }
    const Stmt body = rewrite_accesses(statement, [&](Access& access) {
      if (!widened_.contains(access.buffer)) return;
      access.buffer = widened_.at(access.buffer);
      access.indices.insert(access.indices.begin(), loop_.var);
    });
    return For{loop_.var, loop_.extent,
               rewrite(body, [&](const Stmt& part) { return with_widened_allocation(part); }),
               LoopKind::Unrolled};
  }

  const For& loop_;
  std::unordered_set<Buffer> own_buffers_;
  /// For each buffer that differs between virtual threads, the one with a slice for each.
  std::unordered_map<Buffer, Buffer> widened_;
};

}  // namespace

Function interleave_virtual_threads(const Function& function) {
  return map_kernels(function, [](const Stmt& kernel) {
    return rewrite(kernel, [](const Stmt& statement) {
      const For* loop = as_bound(statement, GpuAxis::Level::Virtual);
      return loop != nullptr ? Interleaver(*loop).run() : statement;
    });
  });
}

}  // namespace ingot::tir
