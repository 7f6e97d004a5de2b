#include "plan/regions/inlining.h"

#include <algorithm>

#include "graph/ir/program.h"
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

/// Whether the map only renames an element, and the reader's innermost loop still reads straight through
/// memory.
bool is_free(const Stage& map, const Stage& reader, const Indices& indices) {
  // A mask or a range that is worked out from the indices alone takes less than loading it would.
  if (!map.value->touches_data) return !runtime::is_float(map.value.dtype()) || map.value.operands().empty();
  const Expr value = value_at(map, indices);
  if (!value.is(tir::Op::Load) || tir::accesses_of(value).size() != 1) return false;
  if (reader.axes.empty()) return true;
  const Expr position =
      analyzer_for(reader).simplify(tir::flatten_index(value.operands(), value.buffer()->shape));
  const std::optional<tir::Linear> step = tir::as_linear(position, reader.axes.back().var);
  return step && (step->stride.is_integer(0) || step->stride.is_integer(1));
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
