#include "tir/rules/cpu/planner.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "tir/arith/analyzer.h"
#include "tir/arith/estimate.h"
#include "tir/rules/hints.h"

namespace ingot::tir {
namespace {

/// In vector operations. A task should dwarf the divisions that find its place, and a kernel of less than
/// a few microseconds is over before another thread could join in.
constexpr double kTaskWork = 1024;
constexpr double kParallelWork = 8 * kTaskWork;

/// A factor near `wanted` that divides the extent, if there is one.
int64_t even_factor(const Expr& extent, int64_t wanted) {
  for (int64_t factor = wanted; extent.is_integer() && 2 * factor > wanted; --factor) {
    if (extent.integer() % factor == 0) return factor;
  }
  return wanted;
}

}  // namespace

Loops Planner::own_loops(const BlockRef& block) const {
  const Loops all = loops(block);
  return {all.end() - std::ssize(get(block).axes), all.end()};
}

std::optional<BlockRef> Planner::with_role(const std::string& role) const {
  for (const BlockRef& block : blocks()) {
    if (get(block).annotations[hint::kRole] == role) return block;
  }
  return std::nullopt;
}

int64_t Planner::lanes(const BlockRef& block) const {
  // Narrow types are mostly widened to compute on, and 64-bit indices are no reason for shorter vectors.
  const Buffer output = output_of(get(block));
  return target_->lanes(runtime::size_of(output->dtype) == 8 ? output->dtype : DType::F32);
}

void Planner::attach(const BlockRef& block, const LoopRef& loop) {
  compute_at(block, loop);
  mark_done(block);
}

LoopRef Planner::join(const Loops& loops) { return loops.size() == 1 ? loops[0] : fuse(loops); }

LoopRef Planner::vectorize_by(const LoopRef& loop, int64_t lanes, Tail tail) {
  if (const Expr length = extent(loop); length.is_integer()) {
    lanes = std::min(lanes, static_cast<int64_t>(std::bit_ceil<uint64_t>(length.integer())));
  }
  const auto [vectors, lane] = split(loop, lanes, tail);
  vectorize(lane);
  return vectors;
}

void Planner::unroll_all(const Loops& loops) {
  for (const LoopRef& loop : loops) unroll(loop);
}

void Planner::parallelize(Loops loops, double work) {
  double total = work;
  bool is_static = true;
  for (const LoopRef& loop : loops) {
    total *= static_cast<double>(ample_estimate(extent(loop)));
    is_static &= extent(loop).is_integer();
  }
  if (loops.empty()) return;
  const bool is_worth_it = !is_static || total >= kParallelWork;
  const bool is_in_doubt = is_static && total >= kTaskWork && total < 8 * kParallelWork;
  if (!(is_in_doubt ? knobs().toggle("tasks.parallel", is_worth_it) : is_worth_it)) return;
  std::vector<int64_t> grains{256, 4096, 16384, 65536};
  std::erase_if(grains, [&](double grain) { return grain <= work || 8 * grain > total; });
  const auto task_work = static_cast<double>(knobs().choose("tasks.work", kTaskWork, grains));

  // Loops go into the task from the inside out, and the one that would make it too large is split.
  while (work < task_work) {
    const Expr length = extent(loops.back());
    const double whole = work * static_cast<double>(ample_estimate(length));
    const bool is_outermost =
        std::all_of(loops.begin(), loops.end() - 1, [&](auto& loop) { return extent(loop).is_integer(1); });
    if (is_outermost || whole > 4 * task_work) {
      loops.back() =
          split(loops.back(), even_factor(length, std::lround(2 * task_work / work)), Tail::Guard).first;
      break;
    }
    work = whole;
    loops.pop_back();
  }
  parallel(join(loops));
}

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

double work_of(const Block& block) {
  double work = 1;
  visit_exprs(block.body, [&](const Expr& expr) {
    if (expr.dtype() != DType::I64 && !expr.operands().empty()) work += expr.op() >= Op::Exp ? 12 : 1;
  });
  return work;
}

}  // namespace ingot::tir
