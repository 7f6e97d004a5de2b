#include <algorithm>

#include "tir/schedule/analysis/block_shape.h"
#include "tir/schedule/analysis/flow.h"
#include "tir/schedule/primitives/loop_editing.h"
#include "tir/schedule/primitives/placement.h"
#include "tir/schedule/schedule.h"

namespace ingot::tir {
namespace {

/// Rewrites the stores of a block so that instances past the real end of an axis stay in bounds.
class Clamper {
 public:
  Clamper(const Block& padded, const Axis& original, Buffer result)
      : axis_(original.var),
        clamp_{{original.var, minimum(original.var, original.extent - 1)}},
        result_(std::move(result)) {
    for (const Axis& axis : padded.axes) {
      if (axis.kind == AxisKind::Spatial) analyzer_.bind(axis.var, axis.extent);
    }
    reducing_ = axes_of(padded, AxisKind::Reduce);
  }

  Stmt clamp_init(const Stmt& init) { return init ? clamp(*as_assignment(init)) : init; }

  Stmt clamp_body(const Stmt& body) {
    const Analyzer::Scope scope(analyzer_);
    for (const Axis& axis : reducing_) analyzer_.bind(axis.var, axis.extent);
    return clamp(*as_assignment(body));
  }

 private:
  Stmt clamp(Assignment assignment) {
    Expr& value = assignment.store.value;
    if (assignment.condition) {
      const Expr guarded = clamp(if_else(assignment.condition, value, like(value, 0)));
      assignment.condition = guarded.operand(0);
      value = guarded.operand(1);
    } else {
      value = clamp(value);
    }
    return assignment.to_statement();
  }

  Expr clamp(const Expr& expr) {
    if (!uses(expr, axis_) || is_safe(expr)) return expr;
    if (expr.is(Op::CheckedIndex)) return substitute(expr, clamp_);
    std::vector<Expr> operands = expr.operands();
    // The indices that take one position apart are clamped alike, so that flattening can join them again. The
    // last is left to run on, for the sake of vectors.
    bool has_clamped = false;
    for (size_t i = 0; i < operands.size(); ++i) {
      // A clamped load is safe only under the condition that guards it in the last real instance.
      const bool must_clamp = expr.is(Op::Load)
                                  ? !is_in_bounds(expr, i) || (has_clamped && i + 1 < operands.size())
                                  : expr.is(Op::IfElse) && i == 0;
      has_clamped |= must_clamp && uses(operands[i], axis_);
      operands[i] = must_clamp ? substitute(operands[i], clamp_) : clamp(operands[i]);
    }
    return with_operands(expr, std::move(operands));
  }

  bool is_in_bounds(const Expr& load, size_t dimension) const {
    const Expr& index = load.operand(dimension);
    return !index->touches_data &&
           analyzer_.can_prove((index >= 0) & (index < load.buffer()->shape[dimension]));
  }

  bool is_safe(const Expr& expr) {
    if (!expr->touches_data) return true;
    if (expr.is(Op::CheckedIndex)) return false;
    if (expr.is(Op::Load) && expr.buffer() == result_) return true;
    for (size_t i = 0; i < expr.operands().size(); ++i) {
      const Analyzer::Scope scope(analyzer_);
      if (expr.is(Op::IfElse) && i == 1) analyzer_.assume(expr.operand(0));
      if (expr.is(Op::Load) ? !is_in_bounds(expr, i) : !is_safe(expr.operand(i))) return false;
    }
    return true;
  }

  Var axis_;
  Substitution clamp_;
  Buffer result_;
  std::vector<Axis> reducing_;
  Analyzer analyzer_;
};

/// The way to the loop that runs one axis of a block, whole, and nothing else.
Path own_loop(const Function& function, const Path& path, const Axis& axis) {
  const Block& block = *path.back().as<Block>();
  const Stmt outermost = loops_on(path).empty() ? path.back() : loops_on(path).front();
  const bool is_alone = std::none_of(std::ranges::find(path, outermost.get(), &Stmt::get), path.end(),
                                     [](const Stmt& part) { return part.as<Sequence>() != nullptr; });
  const auto sharers =
      std::ranges::count_if(block.axes, [&](const Axis& each) { return uses(each.binding, axis.binding); });
  if (is_alone && axis.binding.is(Op::Variable) && sharers == 1 &&
      !(block.predicate && uses(block.predicate, axis.binding))) {
    Path loop = find_loop(function, axis.binding->name);
    if (loop.back().as<For>()->kind == LoopKind::Serial) return loop;
  }
  throw Refusal{
      path.back(),
      fmt::format("the axis {} of {} no longer has a plain loop to itself", axis.var.name(), block.name),
      "pad before splitting its loop, and before placing it with other blocks"};
}

}  // namespace

void Schedule::pad_axis(const BlockRef& block, size_t axis, int64_t multiple) {
  apply({"pad_axis", {block.name, std::to_string(axis), std::to_string(multiple)}}, [&](Function& function,
                                                                                        Step&) {
    const Path path = find_regular(block);
    const Buffer result = temporary_result_of(function, path);
    Block padded = *path.back().as<Block>();
    if (multiple < 1 || multiple > kLargestFactor)
      throw Refusal{path.back(), fmt::format("cannot pad to a multiple of {}", multiple),
                    "use the size of a tile"};
    const std::optional<size_t> dimension =
        axis < padded.axes.size() ? dimension_of(padded, padded.axes[axis]) : std::nullopt;
    if (!dimension || !as_assignment(padded.body) || (padded.init && !as_assignment(padded.init))) {
      throw Refusal{path.back(),
                    fmt::format("{} is not one store that has axis number {} as an index", block.name, axis),
                    "axes count from zero; cache_write gives a block that stores at its spatial axes"};
    }
    const Axis original = padded.axes[axis];
    const Path loop_path = own_loop(function, path, original);
    check_extent_is_known(loop_path.back());
    const Expr extent = simplify(ceil_div(original.extent, multiple) * multiple);
    if (Analyzer().can_prove_equal(extent, original.extent)) return;

    padded.axes[axis].extent = extent;
    Clamper clamper(padded, original, result);
    padded.init = clamper.clamp_init(padded.init);
    padded.body = clamper.clamp_body(padded.body);
    For loop = *loop_path.back().as<For>();
    loop.extent = extent;
    loop.body = replace(Path(path.begin() + std::ssize(loop_path), path.end()), padded);
    function.body = replace(loop_path, loop);

    BufferInfo larger = *result;
    Expr& size = larger.shape[*dimension];
    size = Analyzer().can_prove(size <= extent) ? extent : simplify(maximum(size, extent));
    larger.strides.clear();
    replace_buffer(function, result, Buffer(std::move(larger)));
  });
}

}  // namespace ingot::tir
