#include "plan/regions/inlining.h"

#include <algorithm>

#include "graph/ir/program.h"
#include "plan/block_facts.h"
#include "tir/arith/analyzer.h"
#include "tir/arith/estimate.h"
#include "tir/ir/hints.h"
#include "tir/ir/traverse.h"

namespace ingot::plan {
namespace {

constexpr size_t kLargestExpression = 4000;
/// Simplified. Past this, a copy in memory is cheaper than the arithmetic, to compile and to run.
constexpr size_t kLargestIndex = 120;

/// With the same guess for every size, so that the counts of different stages can be compared.
double points_of(const Stage& stage) {
  constexpr int64_t kGuess = 32;
  double points = 1;
  for (const tir::Axis& axis : stage.axes) points *= static_cast<double>(tir::estimate(axis.extent, kGuess));
  return points;
}

/// Applies `rewriter` to each of the stage's whole expressions.
Stage map_exprs(Stage stage, const tir::ExprRewriter& rewriter) {
  stage.value = rewriter(stage.value);
  if (stage.condition) stage.condition = rewriter(stage.condition);
  for (Expr& index : stage.indices) index = rewriter(index);
  return stage;
}

tir::Analyzer analyzer_for(const Stage& stage) {
  tir::Analyzer analyzer;
  for (const tir::Axis& axis : stage.axes) {
    // An axis of extent one is not replaced by zero, so that the rules meet the same form at every size.
    if (!axis.extent.is_integer(1)) analyzer.bind(axis.var, axis.extent);
  }
  return analyzer;
}

Stage with_inlined(const Stage& reader, const Stage& map) {
  return map_exprs(reader, [&](const Expr& whole) {
    return tir::rewrite(whole, [&](const Expr& expr) {
      return expr.is(tir::Op::Load) && expr.buffer() == map.output ? value_at(map, expr.operands()) : expr;
    });
  });
}

std::vector<Indices> reads_of(const Stage& reader, const Buffer& buffer) {
  std::vector<Indices> reads;
  map_exprs(reader, [&](const Expr& expr) {
    for (const tir::Access& access : tir::accesses_of(expr)) {
      if (access.buffer == buffer) reads.push_back(access.indices);
    }
    return expr;
  });
  return reads;
}

bool has_part(const Expr& expr, const std::function<bool(const Expr&)>& test) {
  return test(expr) ||
         std::ranges::any_of(expr.operands(), [&](const Expr& operand) { return has_part(operand, test); });
}

/// Whether the map only renames an element, and the reader's vectors still read straight through memory.
bool is_free(const Stage& map, const Stage& reader, const Indices& indices) {
  // A mask or a range that is worked out from the indices alone takes less than loading it would.
  if (!map.value->touches_data) {
    return map.value.operands().empty() ||
           !has_part(map.value, [](const Expr& part) { return runtime::is_float(part.dtype()); });
  }
  const Expr value = value_at(map, indices);
  if (!value.is(tir::Op::Load) || tir::accesses_of(value).size() != 1) return false;
  const auto step_of = [analyzer = analyzer_for(reader)](const Expr& load, const tir::Axis& axis) {
    const Expr position = analyzer.simplify(tir::flatten_index(load.operands(), load.buffer()->shape));
    const std::optional<tir::Linear> step = tir::as_linear(position, axis.var);
    return step && step->stride.is_integer() ? step->stride.integer() : -1;
  };
  if (reader.axes.empty()) return true;
  // A reduction has its vectors along its terms, but one over a small window has them across its results.
  const auto spatial = std::ranges::count(reader.axes, tir::AxisKind::Spatial, &tir::Axis::kind);
  const tir::Axis& last = reader.axes.back();
  constexpr int64_t kMostCells = 64;
  const bool is_window =
      tir::estimate(last.extent) <= kMostCells && std::ranges::any_of(indices, [&](const Expr& index) {
        return index != last.var && uses(index, last.var);
      });
  const int64_t step = step_of(value, is_window && spatial > 0 ? reader.axes[spatial - 1] : last);
  return step == 0 || step == 1;
}

/// A lookup may fetch one element any number of times, and a guess at the sizes is no ground for repeating
/// something dear.
bool may_repeat_much(const Stage& map, const Stage& reader, const Indices& indices) {
  const auto is_static = [](const tir::Axis& axis) { return axis.extent.is_integer(); };
  return std::ranges::any_of(indices, [](const Expr& index) { return index->touches_data; }) &&
         !(std::ranges::all_of(map.axes, is_static) && std::ranges::all_of(reader.axes, is_static)) &&
         has_part(map.value, is_dear);
}

/// Whether the reader would outgrow the limits. A map may mention each of its indices many times.
bool is_too_large(const Stage& map, const Stage& reader, const std::vector<Indices>& reads) {
  const auto is_tangled = [&](const Expr& index) {
    return graph::size_of(index) > kLargestIndex &&
           graph::size_of(analyzer_for(reader).simplify(index)) > kLargestIndex;
  };
  size_t size = graph::size_of(reader.value);
  for (const Indices& read : reads) {
    const Expr value = value_at(map, read);
    size += graph::size_of(value);
    if (size > kLargestExpression) return true;
    for (const tir::Access& access : tir::accesses_of(value)) {
      if (std::ranges::any_of(access.indices, is_tangled)) return true;
    }
  }
  return false;
}

bool should_inline(const Stage& map, std::span<const Stage> later) {
  if (map.annotations.contains(tir::hint::kStored)) return false;
  bool all_free = true;
  double evaluations = 0;
  for (const Stage& reader : later) {
    const std::vector<Indices> reads = reads_of(reader, map.output);
    if (is_too_large(map, reader, reads)) return false;
    for (auto read = reads.begin(); read != reads.end(); ++read) {
      // Mentions of one element share its evaluation.
      if (std::find(reads.begin(), read, *read) != read) continue;
      if (may_repeat_much(map, reader, *read)) return false;
      all_free = all_free && is_free(map, reader, *read);
      evaluations +=
          reader.reads_per_element > 0 ? reader.reads_per_element * points_of(map) : points_of(reader);
    }
  }
  return all_free || evaluations < 1.5 * points_of(map);
}

}  // namespace

std::vector<Stage> inline_maps(std::vector<Stage> stages) {
  // From the last stage back, so that each map is judged against the loops that it would really end up in.
  // Literals go first, since they can turn a gather into a plain load.
  for (const bool only_literals : {true, false}) {
    for (size_t i = stages.size() - 1; i-- > 0;) {
      const std::span later = std::span(stages).subspan(i + 1);
      if (!is_map(stages[i]) || (only_literals && !stages[i].value.operands().empty()) ||
          !should_inline(stages[i], later))
        continue;
      for (Stage& reader : later) reader = with_inlined(reader, stages[i]);
      stages.erase(stages.begin() + static_cast<ptrdiff_t>(i));
    }
    for (Stage& stage : stages) {
      const tir::Analyzer analyzer = analyzer_for(stage);
      stage = map_exprs(stage, [&](const Expr& expr) { return analyzer.simplify(expr); });
    }
  }
  return stages;
}

}  // namespace ingot::plan
