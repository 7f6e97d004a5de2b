#include "graph/ir/program.h"

#include <algorithm>
#include <unordered_set>

#include "tir/arith/analyzer.h"
#include "tir/ir/hints.h"
#include "tir/ir/traverse.h"

namespace ingot::graph {
namespace {

/// All the values of one point are updated in one instance of the block, so it has no axis that counts them.
void combine_together(const Stage& stage, tir::Block& block) {
  const tir::Var which = block.axes.front().var;
  block.axes.erase(block.axes.begin());
  std::vector<Expr> values;
  std::vector<Expr> term;
  for (int64_t i = 0; i < std::ssize(stage.combiner->identities); ++i) {
    values.push_back(stage.output(tir::substitute(stage.indices, {{which, i}})));
    term.push_back(tir::simplify(tir::substitute(stage.value, {{which, i}})));
  }
  const auto store = [&](const std::vector<Expr>& results) {
    std::vector<tir::Stmt> stores;
    for (size_t i = 0; i < values.size(); ++i)
      stores.emplace_back(tir::Store{stage.output, values[i].operands(), results[i]});
    return tir::sequence(stores);
  };
  block.init = store(stage.combiner->identities);
  block.body = store(stage.combiner->combine(values, term));
}

void find_temporaries(tir::Function& function) {
  std::unordered_set<Buffer> known(function.parameters.begin(), function.parameters.end());
  tir::visit(function.body, [&](const tir::Stmt& statement) {
    if (const auto* allocate = statement.as<tir::Allocate>()) known.insert(allocate->buffer);
  });
  for (const tir::Access& access : tir::accesses_of(function.body)) {
    if (known.insert(access.buffer).second) function.temporaries.push_back(access.buffer);
  }
}

void find_sizes(tir::Function& function) {
  std::unordered_set<Expr> known;
  std::vector<Buffer> buffers = function.parameters;
  buffers.insert(buffers.end(), function.temporaries.begin(), function.temporaries.end());
  tir::visit(function.body, [&](const tir::Stmt& statement) {
    if (const auto* loop = statement.as<tir::For>()) known.insert(loop->var);
    if (const auto* let = statement.as<tir::Let>()) known.insert(let->var);
    if (const auto* allocate = statement.as<tir::Allocate>()) buffers.push_back(allocate->buffer);
    if (const auto* block = statement.as<tir::Block>()) {
      for (const tir::Axis& axis : block->axes) known.insert(axis.var);
    }
  });
  const auto note = [&](const Expr& expr) {
    if (expr.is(tir::Op::Variable) && known.insert(expr).second)
      function.sizes.push_back(tir::Var::from(expr));
  };
  for (const Buffer& buffer : buffers) {
    for (const Expr& extent : buffer->shape) tir::visit(extent, note);
  }
  tir::visit_exprs(function.body, note);
}

}  // namespace

tir::Block to_block(const Stage& stage) {
  tir::Block block{.axes = stage.axes, .body = stage.procedure, .annotations = stage.annotations};
  block.name = stage.procedure ? stage.annotations.at(tir::hint::kProcedure) : stage.output->name;
  if (stage.combiner) {
    combine_together(stage, block);
  } else if (stage.reducer) {
    block.init = tir::Store{stage.output, stage.indices, identity_of(*stage.reducer, stage.value.dtype())};
    block.body = tir::Store{stage.output, stage.indices,
                            combine(*stage.reducer, stage.output(stage.indices), stage.value)};
  } else if (!stage.procedure) {
    block.body = tir::Store{stage.output, stage.indices, stage.value};
  }
  if (stage.condition && !stage.condition.is_integer(1)) block.body = tir::If{stage.condition, block.body};
  return block;
}

tir::Function to_program(std::string name, std::vector<Buffer> parameters, const std::vector<Stage>& stages) {
  std::vector<tir::Stmt> nests;
  std::unordered_map<std::string, int> repeats;
  for (const Stage& stage : stages) {
    tir::Block block = to_block(stage);
    if (const int count = repeats[block.name]++; count > 0) block.name += fmt::format("_{}", count);
    nests.push_back(tir::loop_nest(std::move(block)));
  }
  tir::Function function{
      .name = std::move(name), .parameters = std::move(parameters), .body = tir::sequence(nests)};
  function.writes_whole_boxes = true;
  find_temporaries(function);
  find_sizes(function);
  return function;
}

tir::Function to_program(std::string name, const Definition& definition) {
  std::vector<Buffer> parameters = definition.inputs();
  parameters.insert(parameters.end(), definition.outputs().begin(), definition.outputs().end());
  return to_program(std::move(name), std::move(parameters), definition.stages());
}

bool is_map(const Stage& stage) {
  return !stage.procedure && !stage.reducer && !stage.condition &&
         std::ranges::equal(stage.indices, stage.axes, {}, {},
                            [](const tir::Axis& axis) -> Expr { return axis.var; });
}

Expr value_at(const Stage& stage, const Indices& indices) {
  tir::Substitution at;
  for (size_t i = 0; i < indices.size(); ++i) at[stage.axes[i].var] = indices[i];
  return tir::substitute(stage.value, at);
}

size_t size_of(const Expr& expr) {
  size_t size = 0;
  tir::visit(expr, [&](const Expr&) { ++size; });
  return size;
}

Expr combine(Reducer reducer, const Expr& left, const Expr& right) {
  constexpr tir::Op kOps[] = {tir::Op::Add, tir::Op::Mul, tir::Op::Min, tir::Op::Max};
  return tir::apply(kOps[static_cast<size_t>(reducer)], {left, right});
}

Expr identity_of(Reducer reducer, DType dtype) {
  if (reducer == Reducer::Min) return tir::highest(dtype);
  return reducer == Reducer::Max ? tir::lowest(dtype) : tir::constant(dtype, reducer == Reducer::Sum ? 0 : 1);
}

}  // namespace ingot::graph
