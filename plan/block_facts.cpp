#include "plan/block_facts.h"

#include <algorithm>

#include "tir/arith/analyzer.h"

namespace ingot::plan {

Buffer output_of(const Block& block) {
  const std::vector<Access> accesses = accesses_of(block.body);
  const auto write = std::ranges::find(accesses, Access::Kind::Write, &Access::kind);
  return write == accesses.end() ? Buffer() : write->buffer;
}

size_t spatial_rank(const Block& block) {
  return std::ranges::count(block.axes, AxisKind::Spatial, &Axis::kind);
}

std::optional<Expr> stride_of(const Access& access, const Block& block, size_t axis) {
  Analyzer analyzer;
  for (const Axis& each : block.axes) analyzer.bind(each.var, each.extent);
  const Expr position = analyzer.simplify(flatten_index(access.indices, access.buffer->shape));
  const std::optional<Linear> linear = as_linear(position, block.axes[axis].var);
  return linear ? std::optional(linear->stride) : std::nullopt;
}

bool is_contiguous_along(const Block& block, size_t axis) {
  return std::ranges::all_of(accesses_of(block.body), [&](const Access& access) {
    const std::optional<Expr> stride = stride_of(access, block, axis);
    return stride && (stride->is_integer(0) || stride->is_integer(1));
  });
}

bool are_collapsible(const Block& block, size_t begin, size_t end) {
  std::vector<size_t> axes;
  for (size_t axis = begin; axis < end; ++axis) {
    if (!block.axes[axis].extent.is_integer(1)) axes.push_back(axis);
  }
  // An axis that appears outside the indices, as in the test for padding, would need a division to recover.
  const Stmt without_indices =
      rewrite_accesses(block.body, [](Access& access) { access.indices.assign(access.indices.size(), 0); });
  for (size_t i = 1; i < axes.size(); ++i) {
    const Axis& inner = block.axes[axes[i]];
    if (uses(without_indices, block.axes[axes[i - 1]].var) || uses(without_indices, inner.var)) return false;
    for (const Access& access : accesses_of(block.body)) {
      const std::optional<Expr> long_step = stride_of(access, block, axes[i - 1]);
      const std::optional<Expr> step = stride_of(access, block, axes[i]);
      if (!long_step || !step || !simplify(*long_step - *step * inner.extent).is_integer(0)) return false;
    }
  }
  return true;
}

bool reads_at_own_axes(const Block& reader, const Buffer& buffer, size_t count) {
  if (buffer.rank() < count || spatial_rank(reader) < count) return false;
  return std::ranges::all_of(accesses_of(reader.body), [&](const Access& access) {
    for (size_t i = 0; access.buffer == buffer && i < count; ++i) {
      const Axis& axis = reader.axes[i];
      if (buffer->shape[i] != axis.extent || (access.indices[i] != axis.var && !axis.extent.is_integer(1)))
        return false;
    }
    return true;
  });
}

std::vector<Access> loads_along(const Block& block, const Var& axis) {
  std::vector<Access> loads = accesses_of(block.body);
  std::erase_if(loads, [&, output = output_of(block)](const Access& access) {
    return access.buffer == output ||
           std::ranges::none_of(access.indices, [&](const Expr& index) { return uses(index, axis); });
  });
  return loads;
}

bool is_dear(const Expr& operation) { return operation.op() >= Op::Exp && operation.op() <= Op::Atanh; }

double work_of(const Block& block) {
  double work = 1;
  visit_exprs(block.body, [&](const Expr& expr) {
    if (expr.dtype() != DType::I64 && !expr.operands().empty()) work += is_dear(expr) ? 12 : 1;
  });
  return work;
}

}  // namespace ingot::plan
