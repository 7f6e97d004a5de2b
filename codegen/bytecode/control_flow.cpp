// The part of FunctionEmitter that turns branches and loops into jumps. Bodies are emitted in line, and plan
// their memory together with the function around them.

#include "codegen/bytecode/function_emitter.h"

namespace ingot::codegen {
namespace {

using graph::Value;
using tir::Expr;
using vm::BufferRegister;
using vm::IntegerRegister;
namespace op = vm::op;

/// Registers that hold the sizes that a node binds.
using SizeRegisters = std::unordered_map<Expr, IntegerRegister>;

SizeRegisters make_registers(vm::FunctionBuilder& builder, const graph::ControlFlow& flow) {
  SizeRegisters registers;
  for (const tir::Var& size : flow.sizes) registers[size] = builder.integer(0);
  return registers;
}

/// Sets the sizes among the extents of some outputs to those of other values, all at once: one's new value
/// may be another's old one.
void assign_sizes(vm::FunctionBuilder& builder, SizeEmitter& sizes, const SizeRegisters& registers,
                  const std::vector<Value>& outputs, const std::vector<Value>& values) {
  std::vector<op::MoveInteger> moves;
  for (size_t i = 0; i < values.size(); ++i) {
    // A stacked output has one more dimension, in front.
    const size_t skipped = outputs[i].rank() - values[i].rank();
    for (size_t axis = 0; axis < values[i].rank(); ++axis) {
      const auto found = registers.find(outputs[i].shape()[skipped + axis]);
      if (found == registers.end()) continue;
      moves.push_back({builder.define(op::MoveInteger{sizes.emit(values[i].shape()[axis])}), found->second});
    }
  }
  for (const op::MoveInteger& move : moves) builder.emit(move);
}

std::vector<Value> results_of(const graph::Function& body) {
  std::vector<Value> values;
  for (const graph::Result& result : body.results) values.push_back(result.value);
  return values;
}

}  // namespace

std::vector<BufferRegister> FunctionEmitter::emit_body(Scope scope,
                                                       const std::vector<BufferRegister>& arguments) {
  Scope outer = std::exchange(scope_, std::move(scope));
  std::vector<BufferRegister> results = emit_scope(arguments);
  // What a body still holds at its end has been copied to its results.
  for (const graph::Result& result : scope_.function->results) {
    --storage_of(result.value).readers;
    release_if_unread(result.value);
  }
  scope_ = std::move(outer);
  return results;
}

void FunctionEmitter::emit_append(const graph::Node& node) {
  Storage& first = storage_of(node.inputs[0]);
  Storage& output = storage_of(node.outputs[0]);
  const IntegerRegister used = bytes_of(node.inputs[0]);
  const IntegerRegister more = bytes_of(node.inputs[1]);
  if (first.carried && first.carried == output.result && &storage_of(node.inputs[1]) != &first) {
    // Those that still read the first input find it unchanged.
    scope_.carried[*std::exchange(first.carried, std::nullopt)].append(builder_, memory_, used,
                                                                       buffer_of(node.inputs[1]), more);
    output.buffer = first.buffer;
    return;
  }
  place(node.outputs[0]);
  builder_.emit(op::Copy{*output.buffer, buffer_of(node.inputs[0]), used});
  builder_.emit(
      op::Copy{builder_.define(op::View{*output.buffer, used, more}), buffer_of(node.inputs[1]), more});
}

MemoryPlanner::Block FunctionEmitter::place_in_slot(const Value& value) {
  Storage& storage = storage_of(value);
  storage.result.reset();
  storage.block = memory_.hold_slot(byte_size(value.type()));
  storage.buffer = storage.block->buffer;
  return *storage.block;
}

BufferRegister FunctionEmitter::reserve(const MemoryPlanner::Block& block, const Value& value) {
  builder_.emit(op::Reserve{*block.slot, bytes_of(value), block.buffer});
  return block.buffer;
}

void FunctionEmitter::emit_branch(const graph::Node& node, const graph::Branch& branch) {
  const std::vector<BufferRegister> arguments = buffers_of(node.inputs);
  // An output that is a result of the function around is made by the branch that runs, and not copied.
  std::vector<Storage> outputs;
  for (const Value& output : node.outputs) {
    Storage& storage = storage_of(output);
    if (storage.result && scope_.function->results[*storage.result].value == output) {
      storage.buffer = builder_.new_buffer();
    } else {
      place_in_slot(output);
    }
    outputs.push_back(storage);
  }
  const ResultMaker make_result = [&, make_outer = scope_.make_result](uint32_t index, const Value& value) {
    const Storage& output = outputs[index];
    if (output.block) return reserve(*output.block, value);
    builder_.emit(op::MoveBuffer{make_outer(*output.result, value), *output.buffer});
    return *output.buffer;
  };
  const SizeRegisters registers = make_registers(builder_, branch);
  const auto emit_side = [&](const graph::Function& body) {
    const size_t before = sizes_.mark();
    emit_body({&body, make_result}, arguments);
    assign_sizes(builder_, sizes_, registers, node.outputs, results_of(body));
    sizes_.forget_since(before);
  };

  const uint32_t to_then = builder_.emit(op::JumpIf{sizes_.emit(branch.condition)});
  emit_side(branch.bodies[1]);
  const uint32_t to_end = builder_.emit(op::Jump{});
  builder_.land(to_then);
  emit_side(branch.bodies[0]);
  builder_.land(to_end);
  for (const auto& [size, value] : registers) sizes_.bind(size, value);
}

void FunctionEmitter::emit_open_rank_result(const graph::Node& node, const graph::OpenRankResult& result) {
  Storage& output = storage_of(node.outputs[0]);
  INGOT_ASSERT(output.result, "a value of open rank is not a result");
  output.buffer = builder_.new_buffer();
  for (const graph::ShapeCase& each : result.cases) {
    const uint32_t skip = builder_.emit(op::JumpIf{sizes_.emit(~each.condition)});
    const size_t before = sizes_.mark();
    builder_.emit(op::Output{*output.result, sizes_.emit(each.shape), *output.buffer});
    builder_.land(skip);
    sizes_.forget_since(before);
  }
  builder_.emit(op::Copy{*output.buffer, buffer_of(node.inputs[0]), bytes_of(node.inputs[0])});
}

void FunctionEmitter::require_same_extents(const graph::Node& node, const graph::Loop& loop, size_t output) {
  const Value& item = loop.bodies[0].results[output].value;
  for (size_t axis = 0; axis < item.rank(); ++axis) {
    const Expr& before = node.outputs[output].shape()[axis + 1];
    const Expr& now = item.shape()[axis];
    if (before == now) continue;
    emit_require({tir::equal(loop.index, 0) | tir::equal(before, now),
                  "a scan output changed an extent from {} to {}",
                  {before, now}},
                 node.origins);
  }
}

void FunctionEmitter::emit_loop(const graph::Node& node, const graph::Loop& loop) {
  const graph::Function& body = loop.bodies[0];
  const std::vector<Value> results = results_of(body);
  std::vector<BufferRegister> arguments = buffers_of(node.inputs);
  // A body writes beside the outputs, since it may read the last iteration's values until its very end.
  std::vector<MemoryPlanner::Block> outputs;
  std::vector<MemoryPlanner::Block> latest;
  std::vector<GrowingBlock> growing;
  std::vector<IntegerRegister> stacked_bytes(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    outputs.push_back(place_in_slot(node.outputs[i]));
    latest.push_back(memory_.hold_slot(byte_size(results[i].type())));
    growing.emplace_back(builder_, outputs[i]);
    if (i < loop.carried) continue;
    stacked_bytes[i] = builder_.integer(0);
    builder_.emit(op::Reserve{*outputs[i].slot, stacked_bytes[i], outputs[i].buffer});
  }
  const auto carry = [&](size_t i, const Value& value, BufferRegister source) {
    builder_.emit(op::Copy{reserve(outputs[i], value), source, bytes_of(value)});
  };
  for (size_t i = 0; i < loop.carried; ++i)
    carry(i, node.inputs[i], std::exchange(arguments[i], outputs[i].buffer));
  const SizeRegisters registers = make_registers(builder_, loop);
  assign_sizes(builder_, sizes_, registers, node.outputs,
               {node.inputs.begin(), node.inputs.begin() + loop.carried});
  for (const auto& [size, value] : registers) sizes_.bind(size, value);
  const IntegerRegister index = builder_.integer(0);
  sizes_.bind(loop.index, index);
  sizes_.emit(loop.limit);

  const size_t before = sizes_.mark();
  const uint32_t top = builder_.here();
  const uint32_t exit = builder_.emit(op::JumpIf{sizes_.emit(loop.index >= loop.limit)});
  const std::vector<BufferRegister> made =
      emit_body({&body,
                 [&](uint32_t i, const Value& value) { return reserve(latest[i], value); },
                 {growing.begin(), growing.begin() + static_cast<ptrdiff_t>(loop.carried)}},
                arguments);
  const IntegerRegister continues = builder_.define(op::MoveInteger{sizes_.emit(loop.continues)});
  for (size_t i = 0; i < results.size(); ++i) {
    if (i < loop.carried) {
      if (made[i] != outputs[i].buffer) carry(i, results[i], made[i]);
      continue;
    }
    require_same_extents(node, loop, i);
    growing[i].append(builder_, memory_, stacked_bytes[i], made[i], bytes_of(results[i]));
    builder_.emit(op::Compute{vm::IntegerOp::Add, stacked_bytes[i], bytes_of(results[i]), stacked_bytes[i]});
  }
  assign_sizes(builder_, sizes_, registers, node.outputs, results);
  builder_.emit(op::Compute{vm::IntegerOp::Add, index, sizes_.emit(1), index});
  builder_.emit(op::JumpIf{continues, top});
  builder_.land(exit);
  sizes_.forget_since(before);
  for (const MemoryPlanner::Block& block : latest) memory_.release(block);
}

}  // namespace ingot::codegen
