// The part of FunctionEmitter that calls host functions.

#include <algorithm>

#include "codegen/bytecode/function_emitter.h"
#include "graph/ir/host_call.h"

namespace ingot::codegen {

void FunctionEmitter::emit_host_call(const graph::Node& node, const graph::CallHost& call) {
  vm::op::CallHost instruction{program_.host_call_site(node)};
  for (const graph::Value& input : node.inputs)
    instruction.inputs.push_back({input.dtype(), sizes_.emit(input.shape()), buffer_of(input)});
  for (const graph::Value& output : node.outputs) {
    const MemoryPlanner::Block block = place_in_slot(output);
    std::vector<vm::IntegerRegister> shape(output.rank());
    std::ranges::generate(shape, [this] { return builder_.new_integer(); });
    instruction.outputs.push_back({output.dtype(), *block.slot, std::move(shape), block.buffer});
  }
  builder_.emit(instruction);

  // Kernels take the shape rule on trust, so the function is held to it.
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    const tir::Shape& shape = node.outputs[index].shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const vm::IntegerRegister given = instruction.outputs[index].shape[axis];
      if (std::ranges::count(call.sizes, shape[axis], [](const tir::Expr& size) { return size; }) > 0) {
        sizes_.bind(shape[axis], given);
        continue;
      }
      const vm::IntegerRegister stated = sizes_.emit(shape[axis]);
      const std::string message = fmt::format(
          "its host function gave output {} a size of {{}} on axis {}, but its shape rule gave {{}}", index,
          axis);
      builder_.emit(vm::op::Require{builder_.define(vm::op::Compute{vm::IntegerOp::Eq, given, stated}),
                                    program_.message(blame(node.origins, message)),
                                    {given, stated}});
    }
  }
}

}  // namespace ingot::codegen
