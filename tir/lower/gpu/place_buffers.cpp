#include <algorithm>
#include <utility>

#include "tir/lower/gpu/kernel.h"
#include "tir/lower/gpu/passes.h"
#include "tir/text/printer.h"

namespace ingot::tir {
namespace {

/// The temporaries in main memory that one nest of threadIdx loops has to itself.
std::vector<Buffer> unshared_temporaries(const Stmt& kernel, const Function& function) {
  // With a barrier of the author's own, threads can pass values to each other within one nest.
  if (contains<Barrier>(kernel)) return {};
  std::vector<Buffer> in_threads;
  visit_with_threads(kernel, [&](const Stmt& statement, const ThreadLoops& around) {
    if (around == ThreadLoops()) return;
    for (const Access& access : own_effects(statement)) in_threads.push_back(access.buffer);
  });
  const std::vector<Buffer> crossing = buffers_across_thread_loops(kernel);
  std::vector<Buffer> result;
  for (const auto& [buffer, is_used_outside] : temporaries_of(kernel, function)) {
    if (buffer->scope == "global" && !is_used_outside && std::ranges::count(in_threads, buffer) != 0 &&
        std::ranges::count(crossing, buffer) == 0) {
      result.push_back(buffer);
    }
  }
  return result;
}

/// Whether what a statement writes to `buffer`, or whether it does, may depend on `thread`.
bool fills_differently(const Stmt& statement, const Buffer& buffer, const Var& thread, bool is_controlled) {
  const std::vector<Access> accesses = own_effects(statement);
  is_controlled |=
      std::ranges::any_of(accesses, [](const Access& access) { return is_thread_private(access.buffer); });
  for_each_child(statement, nullptr, [&](const Expr& expr) { is_controlled |= uses(expr, thread); });
  bool found = is_controlled && std::ranges::any_of(accesses, [&](const Access& access) {
                 return access.buffer == buffer && may_write(access);
               });
  for_each_child(statement, [&](const Stmt& child) {
    found = found || fills_differently(child, buffer, thread, is_controlled);
  });
  return found;
}

/// Whether `loop` holds all the function's uses of a buffer, and none lies in an inner loop on the same axis.
bool has_to_itself(const For& loop, const Buffer& buffer, const Function& function) {
  ptrdiff_t count = 0;
  visit_with_threads(loop, [&](const Stmt& statement, const ThreadLoops& around) {
    if (around[dimension_of(loop)] == loop.var)
      count += std::ranges::count(own_effects(statement), buffer, &Access::buffer);
  });
  ptrdiff_t total = 0;
  visit(function.body, [&](const Stmt& statement) {
    total += std::ranges::count(own_effects(statement), buffer, &Access::buffer);
  });
  return count == total;
}

void require_constant_size(const Buffer& buffer) {
  if (buffer->scope == "global" ||
      std::ranges::all_of(buffer->shape, [](const Expr& extent) { return extent.is_integer(); })) {
    return;
  }
  throw Error(
      "\"{}\" is in {} memory, so its size must be a constant, but the part in use at once is {}: "
      "split the loops that walk it, and compute it under the outer one",
      buffer->name, buffer->scope, to_string(buffer->shape));
}

Stmt hoist(const Stmt& statement) {
  if (as_bound(statement, GpuAxis::Level::Block) != nullptr) return map_children(statement, hoist);
  std::vector<Buffer> shared;
  Stmt result = rewrite(statement, [&](const Stmt& part) {
    const auto* allocation = part.as<Allocate>();
    if (allocation == nullptr) return part;
    require_constant_size(allocation->buffer);
    if (is_thread_private(allocation->buffer)) return part;
    if (std::ranges::count(shared, allocation->buffer) == 0) shared.push_back(allocation->buffer);
    return allocation->body;
  });
  for (const Buffer& buffer : shared) result = Allocate{buffer, result};
  return result;
}

}  // namespace

Function localize_temporaries(const Function& function) {
  std::unordered_map<Buffer, Buffer> local;
  Function result = map_kernels(function, [&](const Stmt& kernel) {
    for (const Buffer& buffer : unshared_temporaries(kernel, function)) {
      BufferInfo info = *buffer;
      info.scope = "local";
      local[buffer] = Buffer(std::move(info));
    }
    return rewrite_accesses(kernel, [&](Access& access) {
      if (local.contains(access.buffer)) access.buffer = local[access.buffer];
    });
  });
  for (Buffer& buffer : result.temporaries) {
    if (local.contains(buffer)) buffer = local[buffer];
  }
  return result;
}

Function slice_shared_buffers(const Function& function) {
  std::vector<Buffer> temporaries = function.temporaries;
  const StmtRewriter slice = [&](const Stmt& statement) {
    Stmt result = map_children(statement, slice);
    const For* loop = as_bound(statement, GpuAxis::Level::Thread);
    if (loop == nullptr) return result;
    std::vector<Buffer*> candidates;
    for (size_t i = 0; i < temporaries.size(); ++i) {
      const Buffer& original = function.temporaries[i];
      if (!is_thread_private(original) && has_to_itself(*loop, original, function))
        candidates.push_back(&temporaries[i]);
    }
    // Slicing one buffer makes those that are computed from it differ too.
    const auto differs = [&](const Buffer* buffer) {
      return fills_differently(result, *buffer, loop->var, false);
    };
    for (auto next = candidates.end();
         (next = std::ranges::find_if(candidates, differs)) != candidates.end();) {
      const Buffer whole = std::exchange(**next, with_slices(**next, loop->extent));
      result = rewrite_accesses(result, [&](Access& access) {
        if (access.buffer != whole) return;
        access.buffer = **next;
        access.indices.insert(access.indices.begin(), loop->var);
      });
      candidates.erase(next);
    }
    return result;
  };
  Function result = map_kernels(function, [&](const Stmt& kernel) {
    return kernel.as<For>()->annotations.contains(kOwnBarriersAnnotation) ? kernel : slice(kernel);
  });
  result.temporaries = std::move(temporaries);
  return result;
}

Function hoist_shared_buffers(const Function& function) { return map_kernels(function, hoist); }

}  // namespace ingot::tir
