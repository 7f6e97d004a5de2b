#include "graph/ops/movement.h"
#include "graph/ops/window.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "tir/arith/analyzer.h"

namespace ingot::graph {

Function absorb_padding(const Function& function) {
  return Rewriter::run(function, [](Rewriter& rewriter, const Node& node) -> Value {
    const std::optional<Node> source = node.as<Conv>() ? rewriter.match<Pad>(node.inputs[0]) : std::nullopt;
    if (!source) return {};
    const Pad& pad = *source->as<Pad>();
    if (pad.mode != PadMode::Constant || scalar_value(source->inputs[1]) != 0.0) return {};
    Conv conv = *node.as<Conv>();
    for (size_t axis = 0; axis < pad.before.size(); ++axis) {
      const Expr& before = pad.before[axis];
      const Expr& after = pad.after[axis];
      if (before.is_integer(0) && after.is_integer(0)) continue;
      const bool is_spatial = axis >= 1 && axis <= conv.window.size();
      if (!is_spatial || !tir::simplify((before >= 0) & (after >= 0)).is_integer(1)) return {};
      WindowAxis& window = conv.window[axis - 1];
      window.pad_before = tir::simplify(window.pad_before + before);
      window.pad_after = tir::simplify(window.pad_after + after);
    }
    rewriter.builder.add_origins(source->origins);
    return rewriter.builder.emit(std::move(conv), {source->inputs[0], node.inputs[1]});
  });
}

}  // namespace ingot::graph
