#include "plan/algorithms/algorithms.h"
#include "plan/algorithms/gemm.h"
#include "plan/algorithms/winograd.h"
#include "plan/precision/rounded_product.h"

namespace ingot::plan {
namespace {

double cycles_in_floats(const Draft& draft) {
  if (const std::optional<WinogradCost> best = best_winograd(draft)) return best->cycles;
  const Contraction& contraction = *draft.contraction;
  const Expr depth = simplify(product(contraction.depth()));
  const double cycles =
      choose_tile(draft.target, DType::F32, contraction.rows(), depth, contraction.columns()).cycles;
  if (!draft.is_constant(contraction.right)) return cycles;
  return with_streaming(
      cycles, estimate(depth) * estimate(contraction.columns()) * bytes_of(contraction.right.dtype()));
}

}  // namespace

std::optional<Algorithm> rounded_gemm(Draft& draft) {
  if (!draft.contraction || draft.contraction->guard) return std::nullopt;
  const Contraction& contraction = *draft.contraction;
  const Precision precision = choose_precision(draft, contraction, [&] { return cycles_in_floats(draft); });
  if (precision == Precision::Float32) return std::nullopt;
  const RoundedProduct rounded(draft, contraction, precision,
                               rounded_cost(draft, contraction, precision).columns);
  Algorithm algorithm = gemm_on_product(draft, rounded.product, rounded.panels, rounded,
                                        std::bind_front(&RoundedProduct::schedule_operands, rounded));
  algorithm.precision = precision;
  return algorithm;
}

}  // namespace ingot::plan
