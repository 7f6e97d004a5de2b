#include "driver/precision/layers.h"

#include "graph/ir/control_flow.h"
#include "graph/ops/attention.h"
#include "graph/ops/blocked.h"
#include "graph/ops/matmul.h"
#include "tir/ir/traverse.h"

namespace ingot::driver {

LayerName layer_of(const graph::Node& node) {
  return node.origins.empty() ? LayerName()
                              : LayerName(node.origins.front().name, node.origins.front().op_type);
}

bool is_layer(const graph::Node& node) {
  const auto* narrow = node.as<graph::NarrowMatMul>();
  const bool multiplies =
      node.as<graph::Product>() || node.as<graph::Attention>() || (narrow != nullptr && !narrow->format);
  return multiplies && graph::accumulator_of(node.outputs[0].dtype()) == DType::F32 &&
         !node.outputs[0]->is_constant;
}

graph::Function with_leeway(graph::Function function,
                            const std::function<std::optional<graph::Leeway>(const graph::Node&)>& choose) {
  for (graph::Node& node : function.nodes) {
    if (std::optional<graph::Leeway> leeway = is_layer(node) ? choose(node) : std::nullopt)
      node.leeway = std::make_shared<const graph::Leeway>(std::move(*leeway));
  }
  return graph::transform_bodies(std::move(function),
                                 [&](const graph::Function& body) { return with_leeway(body, choose); });
}

std::optional<graph::Leeway> leeway_of(const CompileOptions& options) {
  for (const graph::Precision precision : graph::kLowerPrecisions) {
    if (name_of(precision) == options.forced_precision) return graph::Leeway{{{precision}}};
  }
  if (options.precision != "fast") return std::nullopt;
  return graph::Leeway{.options = {{graph::Precision::Int16}}, .must_pay = true};
}

std::string precision_of(const graph::CallKernel& call, const tir::Target& target) {
  if (!call.precision.empty()) return call.precision;
  std::set<DType> dtypes;
  bool has_dots = false;
  tir::visit_exprs(call.kernel.body, [&](const tir::Expr& expr) {
    dtypes.insert(expr.dtype());
    has_dots |= tir::is_dot_product(expr.op());
  });
  if (has_dots) return "int8";
  const auto has = [&](DType dtype) { return dtypes.contains(dtype); };
  if (target.gpu && (has(DType::F16) || has(DType::BF16))) return has(DType::F16) ? "float16" : "bfloat16";
  if (has(DType::F64) && !has(DType::F32)) return "float64";
  return std::ranges::any_of(dtypes, runtime::is_float) ? "float32" : "integer";
}

std::string checked_precision(const std::string& precision) {
  if (precision != "float32" && precision != "fast")
    throw Error(R"(the precision must be "float32" or "fast", not "{}")", precision);
  return precision;
}

}  // namespace ingot::driver
