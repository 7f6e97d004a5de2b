#include "graph/ops/call.h"

#include <algorithm>

#include "graph/ir/instructions.h"
#include "tir/arith/analyzer.h"
#include "tir/ir/traverse.h"
#include "tir/ir/verify.h"

namespace ingot::graph {
namespace {

tir::Substitution infer_sizes(const tir::Function& program, const std::vector<Value>& inputs) {
  tir::Substitution sizes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Buffer& parameter = program.parameters[i];
    if (parameter->dtype != inputs[i].dtype() || parameter.rank() != inputs[i].rank()) {
      throw Error("\"{}\" of {} is {}, but is given {}", parameter->name, program.name,
                  to_string(TensorType{parameter->dtype, parameter->shape}), to_string(inputs[i].type()));
    }
    for (size_t axis = 0; axis < parameter.rank(); ++axis) {
      if (parameter->shape[axis].is(tir::Op::Variable))
        sizes.try_emplace(parameter->shape[axis], inputs[i].shape()[axis]);
    }
  }
  for (const tir::Var& size : program.sizes) {
    if (!sizes.contains(size))
      throw Error("the size \"{}\" of {} is not an extent of any input", size.name(), program.name);
  }
  return sizes;
}

}  // namespace

size_t count_outputs(const tir::Function& program) {
  const std::vector<tir::Access> accesses = tir::accesses_of(program.body);
  const auto is_written = [&](const Buffer& parameter) {
    return std::ranges::any_of(accesses, [&](const tir::Access& access) {
      return access.buffer == parameter && access.kind == tir::Access::Kind::Write;
    });
  };
  const auto first = std::ranges::find_if(program.parameters, is_written);
  if (const auto input = std::find_if_not(first, program.parameters.end(), is_written);
      input != program.parameters.end()) {
    throw Error("{} never writes \"{}\", so that is an input, and must come before the outputs", program.name,
                (*input)->name);
  }
  return program.parameters.end() - first;
}

std::vector<Value> call(Builder& builder, tir::Function program, const std::vector<Value>& inputs,
                        bool is_scheduled) {
  tir::verify(program);
  const size_t input_count = program.parameters.size() - count_outputs(program);
  if (inputs.size() != input_count)
    throw Error("{} takes {} inputs, not {}", program.name, input_count, inputs.size());
  const tir::Substitution sizes = infer_sizes(program, inputs);

  std::vector<Value> outputs;
  for (size_t i = 0; i < program.parameters.size(); ++i) {
    const Buffer& parameter = program.parameters[i];
    const Shape shape = tir::simplify(tir::substitute(parameter->shape, sizes));
    check_size({parameter->dtype, shape});
    if (i >= input_count) outputs.emplace_back(ValueInfo{.type = {parameter->dtype, shape}});
    for (size_t axis = 0; i < input_count && axis < shape.size(); ++axis) {
      builder.require(tir::equal(shape[axis], inputs[i].shape()[axis]),
                      fmt::format("axis {} of \"{}\" of {} has extent {{}}, but is given {{}}", axis,
                                  parameter->name, program.name),
                      {shape[axis], inputs[i].shape()[axis]});
    }
  }

  CallKernel op;
  for (const tir::Var& size : program.sizes) op.sizes.push_back(sizes.at(size));
  tir::visit_exprs(program.body, [&](const Expr& expr) {
    if (!expr.is(tir::Op::CheckedIndex) || expr->integer <= std::ssize(op.failures)) return;
    op.failures.resize(expr->integer,
                       blame(builder.origins(), "an index is out of range in " + program.name));
  });
  op.kernel = std::move(program);
  op.is_scheduled = is_scheduled;
  builder.append({std::make_shared<const CallKernel>(std::move(op)), inputs, outputs, builder.origins()});
  return outputs;
}

}  // namespace ingot::graph
