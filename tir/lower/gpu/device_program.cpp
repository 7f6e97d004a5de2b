// A GPU has no code that runs between kernels, and its kernels cannot allocate main memory.

#include <algorithm>

#include "tir/ir/hints.h"
#include "tir/lower/gpu/kernel.h"
#include "tir/lower/gpu/passes.h"
#include "tir/lower/passes.h"

namespace ingot::tir {
namespace {

using Level = GpuAxis::Level;

constexpr const char* kUnscheduledAnnotation = "unscheduled";

const For* first_bound_loop(const Stmt& statement) {
  const For* found = nullptr;
  visit(statement, [&](const Stmt& part) {
    const auto* loop = part.as<For>();
    if (found == nullptr && loop != nullptr && loop->kind == LoopKind::Bound) found = loop;
  });
  return found;
}

Stmt in_one_block(const Stmt& body, Annotations annotations = {}) {
  return For{Var("only"), 1, body, LoopKind::Bound, "blockIdx.x", std::move(annotations)};
}

/// For a statement with a bound loop in it.
Stmt as_kernel(const Stmt& statement) {
  const For* outermost_block = nullptr;
  visit(statement, [&](const Stmt& part) {
    if (outermost_block == nullptr) outermost_block = as_bound(part, Level::Block);
  });
  if (outermost_block == nullptr) return in_one_block(statement);
  if (first_bound_loop(statement) == statement.as<For>()) return statement;
  throw Error(
      "loop \"{}\" is bound to {}, so only bound loops may lie around it: move it outward with reorder",
      outermost_block->var.name(), outermost_block->thread);
}

Stmt with_teams_bound(const Stmt& kernel) {
  const auto is_procedure = [](const Block& block) { return block.annotations.contains(hint::kProcedure); };
  if (has_thread_loop(kernel) || !contains<Block>(kernel, is_procedure)) return kernel;
  return rewrite(kernel, [](const Stmt& statement) -> Stmt {
    const auto* loop = statement.as<For>();
    if (loop == nullptr || loop->kind != LoopKind::Parallel || !loop->extent.is_integer()) return statement;
    return For{loop->var, loop->extent, loop->body, LoopKind::Bound, "threadIdx.x"};
  });
}

bool keeps_its_buffers(const Stmt& statement) {
  const auto* block = statement.as<Block>();
  const auto* loop = statement.as<For>();
  return (block != nullptr && block->annotations.contains(hint::kProcedure)) ||
         (loop != nullptr && loop->annotations.contains(kUnscheduledAnnotation));
}

}  // namespace

Function bind_remaining_statements(const Function& function) {
  std::vector<Stmt> kernels;
  std::vector<Stmt> unbound;
  const auto flush = [&] {
    if (!unbound.empty()) kernels.push_back(in_one_block(sequence(unbound), {{kUnscheduledAnnotation, ""}}));
    unbound.clear();
  };
  for (const Stmt& statement : statements_of(function.body)) {
    if (first_bound_loop(statement) == nullptr) {
      unbound.push_back(statement);
    } else {
      flush();
      kernels.push_back(with_teams_bound(as_kernel(statement)));
    }
  }
  flush();
  return with_body(function, sequence(kernels));
}

std::vector<Buffer> take_scratch(Function& function) {
  std::vector<Buffer> scratch;
  visit(function.body, [&](const Stmt& statement) {
    if (!keeps_its_buffers(statement)) return;
    for (const Access& access : accesses_of(statement)) {
      if (access.buffer->scope == "global" && std::erase(function.temporaries, access.buffer) != 0)
        scratch.push_back(access.buffer);
    }
  });
  function.parameters.insert(function.parameters.end(), scratch.begin(), scratch.end());
  return scratch;
}

Function move_out_global_buffers(const Function& function) {
  std::vector<Buffer> temporaries = function.temporaries;
  Shape grid;
  std::vector<Expr> place;
  const StmtRewriter move = [&](const Stmt& statement) {
    if (const For* loop = as_bound(statement, Level::Block)) {
      grid.push_back(loop->extent);
      place.push_back(loop->var);
      const Stmt result = map_children(statement, move);
      grid.pop_back();
      place.pop_back();
      return result;
    }
    const auto* allocation = statement.as<Allocate>();
    if (allocation == nullptr || allocation->buffer->scope != "global") return map_children(statement, move);

    const Buffer& slice = allocation->buffer;
    // A whole number of the widest vectors keeps each slice aligned.
    const Expr length = ceil_div(slice->shape[0], 16) * 16;
    const Expr start = simplify(flatten_index(place, grid) * length);
    const Buffer whole(slice->name, slice->dtype, {simplify(product(grid) * length)});
    temporaries.push_back(whole);
    return move(rewrite_accesses(allocation->body, [&](Access& access) {
      if (access.buffer != slice) return;
      access.buffer = whole;
      access.indices = {moved_by(access.indices[0], start)};
    }));
  };
  Function result = with_body(function, move(function.body));
  result.temporaries = std::move(temporaries);
  return result;
}

}  // namespace ingot::tir
