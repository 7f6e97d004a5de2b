#include "tir/lower/gpu/kernel.h"

#include <algorithm>

#include "tir/lower/passes.h"

namespace ingot::tir {

Function map_kernels(const Function& function, const StmtRewriter& rewriter) {
  const StmtRewriter search = [&](const Stmt& statement) {
    const auto* loop = statement.as<For>();
    return loop != nullptr && loop->kind == LoopKind::Bound ? rewriter(statement)
                                                            : map_children(statement, search);
  };
  return with_body(function, search(function.body));
}

const For* as_bound(const Stmt& statement, GpuAxis::Level level) {
  const auto* loop = statement.as<For>();
  return loop != nullptr && is_bound_to(*loop, level) ? loop : nullptr;
}

void visit_with_threads(const Stmt& statement,
                        const std::function<void(const Stmt&, const ThreadLoops&)>& visitor,
                        ThreadLoops around) {
  visitor(statement, around);
  if (const For* loop = as_bound(statement, GpuAxis::Level::Thread)) around[dimension_of(*loop)] = loop->var;
  for_each_child(statement, [&](const Stmt& child) { visit_with_threads(child, visitor, around); });
}

std::vector<Buffer> buffers_across_thread_loops(const Stmt& kernel) {
  std::unordered_map<Buffer, ThreadLoops> first_seen;
  std::vector<Buffer> result;
  visit_with_threads(kernel, [&](const Stmt& statement, const ThreadLoops& around) {
    for (const Access& access : own_effects(statement)) {
      const bool differs = first_seen.try_emplace(access.buffer, around).first->second != around;
      if (differs && std::ranges::count(result, access.buffer) == 0) result.push_back(access.buffer);
    }
  });
  return result;
}

std::vector<std::pair<Buffer, bool>> temporaries_of(const Stmt& kernel, const Function& function) {
  const std::vector<Access> inside = accesses_of(kernel);
  const std::vector<Access> everywhere = accesses_of(function.body);
  std::vector<std::pair<Buffer, bool>> result;
  for (const Buffer& buffer : function.temporaries) {
    const auto count = std::ranges::count(inside, buffer, &Access::buffer);
    if (count > 0)
      result.emplace_back(buffer, count < std::ranges::count(everywhere, buffer, &Access::buffer));
  }
  return result;
}

std::optional<Copy> as_copy(const Expr& value) {
  const auto is_plain = [](const Expr& condition) {
    return condition.lanes() == 1 && !condition->touches_data;
  };
  if (value.is(Op::IfElse)) {
    const Expr& otherwise =
        value.operand(2).is(Op::Broadcast) ? value.operand(2).operand(0) : value.operand(2);
    std::optional<Copy> copy = as_copy(value.operand(1));
    if (!copy || !is_plain(value.operand(0)) || otherwise != like(otherwise, 0)) return std::nullopt;
    copy->is_present = value.operand(0) & copy->is_present;
    return copy;
  }
  const bool is_load = value.is(Op::Load) || (value.is(Op::MaskedLoad) && is_plain(value.operand(1)));
  if (!is_load || value.buffer()->scope != "global") return std::nullopt;
  return Copy{value.buffer(), value.operand(0), value.is(Op::Load) ? boolean(true) : value.operand(1)};
}

bool has_meeting(const Stmt& statement) {
  return contains<Barrier>(statement) ||
         contains<Let>(statement, [](const Let& let) { return is_warp_operation(let.value.op()); });
}

bool has_thread_loop(const Stmt& statement) {
  return contains<For>(statement, [](const For& loop) { return is_bound_to(loop, GpuAxis::Level::Thread); });
}

Buffer with_slices(const Buffer& buffer, const Expr& count) {
  BufferInfo info = *buffer;
  if (!info.strides.empty()) info.strides.insert(info.strides.begin(), span_of(buffer));
  for (StrideAlignment& alignment : info.alignments) ++alignment.dimension;
  info.shape.insert(info.shape.begin(), count);
  return Buffer(std::move(info));
}

std::vector<Access> own_effects(const Stmt& statement) {
  const auto* call = statement.as<Call>();
  return call != nullptr && call->effect ? accesses_of(call->effect) : own_accesses(statement);
}

}  // namespace ingot::tir
