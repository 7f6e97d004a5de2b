#include <algorithm>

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
    for (const Access& access : own_accesses(statement)) in_threads.push_back(access.buffer);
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

Function hoist_shared_buffers(const Function& function) { return map_kernels(function, hoist); }

}  // namespace ingot::tir
