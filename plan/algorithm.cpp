#include "plan/algorithm.h"

#include <algorithm>

#include "plan/algorithms/algorithms.h"

namespace ingot::plan {
namespace {

using Chooser = std::optional<Algorithm> (*)(Draft&);

/// The most specific first.
constexpr Chooser kCpuAlgorithms[] = {attention, block_dots,   narrow_weights, depthwise, separable_pool,
                                      pool,      rounded_gemm, winograd,       gemv,      gemm};
constexpr Chooser kGpuAlgorithms[] = {attention, depthwise, gpu_gemm};

}  // namespace

std::optional<Algorithm> choose_algorithm(Draft& draft) {
  for (const Chooser chooser : draft.target.gpu ? std::span<const Chooser>(kGpuAlgorithms) : kCpuAlgorithms) {
    if (std::optional<Algorithm> algorithm = chooser(draft)) return algorithm;
  }
  if (!draft.target.gpu || !draft.node.op->define_in_parallel(draft.definition))
    draft.definition = draft.plain;
  return std::nullopt;
}

Draft::Draft(const Node& node, Definition& definition, KernelContext& kernel)
    : node(node), definition(definition), kernel(kernel), target(kernel.target()), plain(definition) {
  node.op->define(plain);
  const std::vector<Stage>& stages = plain.stages();
  if (stages.size() != 2 || stages[0].reducer != Reducer::Sum || stages[1].reducer || stages[1].procedure ||
      plain.outputs() != std::vector{stages[1].output} || !plain.failures().empty())
    return;
  const size_t rank = stages[0].output.rank();
  if (stages[1].axes.size() == rank && reads_at_own_axes(to_block(stages[1]), stages[0].output, rank))
    contraction = as_contraction(to_block(stages[0]));
}

bool Draft::is_few(const Expr& extent, int64_t most) const {
  return estimate(extent, 1) <= most && kernel.specialize(extent <= most);
}

Value Draft::value_of(const Buffer& buffer) const {
  const size_t index = std::ranges::find(definition.inputs(), buffer) - definition.inputs().begin();
  return index < node.inputs.size() ? node.inputs[index] : Value();
}

bool Draft::is_constant(const Expr& expr) const {
  return std::ranges::all_of(accesses_of(expr), [&](const Access& load) {
    const Value value = value_of(load.buffer);
    return value && kernel.is_constant(value);
  });
}

bool Draft::loads_short_floats(const Expr& expr) const {
  const Value value = expr.is(Op::Load) ? value_of(expr.buffer()) : Value();
  return value && graph::accumulator_of(value.dtype()) != value.dtype();
}

StageRef Draft::store(const std::string& name, const Shape& shape, const Element& element) {
  definition.compute(kernel.unique(name), shape, element);
  definition.latest().annotations[hint::kStored] = "true";
  return latest();
}

StageRef Draft::copy(const std::string& name, const Shape& shape, const Element& element) {
  StageRef stage = store(name, shape, element);
  definition.latest().reads_per_element = 1;
  return stage;
}

StageRef Draft::reduce(const std::string& name, const Shape& shape, Reducer reducer, const Shape& extents,
                       const std::function<Guarded(const Indices&, const Indices&)>& term) {
  definition.reduce(kernel.unique(name), shape, reducer, extents, term);
  return latest();
}

StageRef Draft::summarize(const std::string& name, const Shape& shape, Reducer reducer, const Shape& extents,
                          const std::function<Guarded(const Indices&, const Indices&)>& term) {
  StageRef stage = reduce(name, shape, reducer, extents, term);
  definition.latest().annotations[hint::kStored] = "true";
  return stage;
}

StageRef Draft::finish(const Shape& domain, const std::function<Substitution(const Indices&)>& point,
                       const Element& sum) {
  const Stage& own_sum = plain.stages().front();
  const Stage& last = plain.stages().back();
  definition.output(definition.scatter(last.output->name, last.output->shape, domain, [&](const Indices& at) {
    const Substitution of_sum = point(at);
    Substitution values;
    for (size_t i = 0; i < last.axes.size(); ++i) values[last.axes[i].var] = of_sum.at(own_sum.axes[i].var);
    const Expr value = rewrite(substitute(last.value, values), [&](const Expr& expr) {
      return expr.is(Op::Load) && expr.buffer() == own_sum.output ? sum(at) : expr;
    });
    return Placed{substitute(last.indices, values), value,
                  last.condition ? substitute(last.condition, values) : Expr()};
  }));
  return latest();
}

StageRef Draft::finish(const Element& sum) {
  return finish(contraction->shape(), [&](const Indices& at) { return contraction->point(at); }, sum);
}

}  // namespace ingot::plan
