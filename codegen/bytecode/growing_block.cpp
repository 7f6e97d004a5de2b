#include "codegen/bytecode/growing_block.h"

namespace ingot::codegen {

namespace op = vm::op;

void GrowingBlock::append(vm::FunctionBuilder& builder, MemoryPlanner& memory, vm::IntegerRegister used,
                          vm::BufferRegister item, vm::IntegerRegister bytes) const {
  const vm::IntegerRegister needed = builder.define(op::Compute{vm::IntegerOp::Add, used, bytes});
  const uint32_t fits =
      builder.emit(op::JumpIf{builder.define(op::Compute{vm::IntegerOp::Lt, needed, capacity_})});
  // Growing a slot loses its contents, so they wait in a spare one meanwhile.
  const MemoryPlanner::Block spare = memory.hold_slot(0);
  builder.emit(op::Reserve{*spare.slot, used, spare.buffer});
  builder.emit(op::Copy{spare.buffer, block_.buffer, used});
  builder.emit(op::Compute{vm::IntegerOp::Add, needed, needed, capacity_});
  builder.emit(op::Reserve{*block_.slot, capacity_, block_.buffer});
  builder.emit(op::Copy{block_.buffer, spare.buffer, used});
  memory.release(spare);
  builder.land(fits);
  builder.emit(op::Copy{builder.define(op::View{block_.buffer, used, bytes}), item, bytes});
}

}  // namespace ingot::codegen
