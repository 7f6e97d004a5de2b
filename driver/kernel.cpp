#include "driver/kernel.h"

#include "graph/ops/call.h"

namespace ingot::driver {
namespace {

graph::Function entry_for(const tir::Function& program, bool is_scheduled) {
  graph::Builder builder(program.name);
  const size_t input_count = program.parameters.size() - graph::count_outputs(program);
  std::vector<graph::Value> inputs;
  for (const tir::Buffer& buffer : std::span(program.parameters).first(input_count)) {
    graph::TensorType type{buffer->dtype, buffer->shape};
    for (size_t axis = 0; axis < type.shape.size(); ++axis) {
      // An extent with a formula is taken as it comes, and the call checks it.
      if (!type.shape[axis].operands().empty())
        type.shape[axis] = builder.size(fmt::format("{}.{}", buffer->name, axis));
    }
    inputs.push_back(builder.parameter(buffer->name, std::move(type)));
  }
  const std::vector<graph::Value> outputs = graph::call(builder, program, inputs, is_scheduled);
  for (size_t i = 0; i < outputs.size(); ++i)
    builder.result(program.parameters[input_count + i]->name, outputs[i]);
  return builder.finish();
}

}  // namespace

vm::Executable compile_programs(const std::vector<tir::Function>& programs, const CompileOptions& options,
                                bool are_scheduled) {
  std::vector<graph::Function> functions;
  for (const tir::Function& program : programs) functions.push_back(entry_for(program, are_scheduled));
  return compile(functions, options);
}

}  // namespace ingot::driver
