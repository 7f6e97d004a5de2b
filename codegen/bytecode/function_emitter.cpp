#include "codegen/bytecode/function_emitter.h"

#include <algorithm>

#include "graph/ir/onnx_tensor.h"
#include "tir/arith/analyzer.h"
#include "tir/text/printer.h"
#include "vm/bytecode/open_rank.h"

namespace ingot::codegen {
namespace {

using graph::Value;
using tir::Expr;

vm::Parameter to_parameter(const std::string& name, const Value& value) {
  vm::Parameter parameter{name, value.dtype()};
  for (const Expr& extent : value.shape()) {
    if (extent.is_integer()) {
      parameter.shape.emplace_back(extent.integer());
    } else {
      parameter.shape.emplace_back(extent.is(tir::Op::Variable) ? extent->name : tir::to_string(extent));
    }
  }
  return parameter;
}

vm::Signature signature_of(const graph::Function& function) {
  vm::Signature signature;
  for (const Value& input : function.parameters) signature.inputs.push_back(to_parameter(input->name, input));
  std::unordered_set<Value> of_open_rank;
  for (const graph::Node& node : function.nodes) {
    if (node.as<graph::OpenRankResult>()) of_open_rank.insert(node.outputs[0]);
  }
  for (const graph::Result& result : function.results) {
    signature.outputs.push_back(to_parameter(result.name, result.value));
    if (of_open_rank.contains(result.value)) signature.outputs.back().shape = {std::string(vm::kAnyAxes)};
  }
  return signature;
}

}  // namespace

Expr byte_size(const graph::TensorType& type) {
  return tir::simplify(tir::product(type.shape) * static_cast<int64_t>(runtime::size_of(type.dtype)));
}

FunctionEmitter::FunctionEmitter(ProgramEmitter& program, const graph::Function& function)
    : program_(program),
      builder_(signature_of(function), function.name),
      sizes_(builder_),
      memory_(builder_, sizes_),
      scope_{&function, [this](uint32_t index, const Value& value) {
               return builder_.define(vm::op::Output{index, sizes_.emit(value.shape())});
             }} {}

vm::Function FunctionEmitter::emit() {
  emit_scope(read_inputs());
  vm::Function result = builder_.finish();
  memory_.finish(result);
  return result;
}

const Value& FunctionEmitter::owner_of(const Value& value) const {
  const auto found = scope_.viewed.find(value);
  return found == scope_.viewed.end() ? value : owner_of(found->second);
}

FunctionEmitter::Storage& FunctionEmitter::storage_of(const Value& value) {
  return scope_.storage[owner_of(value)];
}

vm::BufferRegister FunctionEmitter::buffer_of(const Value& value) {
  if (const auto buffer = storage_of(value).buffer) return *buffer;
  const Value& source = owner_of(value);
  INGOT_ASSERT(source->data, "a value of type {} is used before it is computed", to_string(value.type()));
  return builder_.define(vm::op::Constant{program_.constant(*source->data)});
}

std::vector<vm::BufferRegister> FunctionEmitter::buffers_of(const std::vector<Value>& values) {
  std::vector<vm::BufferRegister> buffers;
  for (const Value& value : values) buffers.push_back(buffer_of(value));
  return buffers;
}

vm::IntegerRegister FunctionEmitter::bytes_of(const Value& value) {
  return sizes_.emit(byte_size(value.type()));
}

void FunctionEmitter::count_readers() {
  for (const graph::Node& node : scope_.function->nodes) {
    if (node.as<graph::View>()) scope_.viewed.emplace(node.outputs[0], Value(owner_of(node.inputs[0])));
    if (node.as<graph::Assemble>()) {
      for (const Value& part : node.inputs) scope_.viewed[part] = node.outputs[0];
    }
  }
  for (const graph::Node& node : scope_.function->nodes) {
    for (const Value& input : node.inputs) ++storage_of(input).readers;
  }
  for (uint32_t i = 0; i < scope_.function->results.size(); ++i) {
    Storage& storage = storage_of(scope_.function->results[i].value);
    ++storage.readers;
    storage.result = i;
  }
}

std::vector<vm::BufferRegister> FunctionEmitter::read_inputs() {
  std::vector<vm::BufferRegister> buffers;
  for (uint32_t i = 0; i < scope_.function->parameters.size(); ++i) {
    const Value& parameter = scope_.function->parameters[i];
    buffers.push_back(builder_.define(vm::op::Input{i}));
    for (uint32_t axis = 0; axis < parameter.rank(); ++axis) {
      const Expr& extent = parameter.shape()[axis];
      if (!sizes_.can_emit(extent)) sizes_.bind(extent, builder_.define(vm::op::InputDim{i, axis}));
    }
  }
  return buffers;
}

void FunctionEmitter::place(const Value& output) {
  Storage& storage = storage_of(output);
  if (storage.buffer) return;  // An earlier part of the same whole has placed it.
  if (storage.result) {
    // The result may be a view, whose shape is not known yet or not yet checked to hold as many elements.
    // Then it is copied at the end.
    const Value& result = scope_.function->results[*storage.result].value;
    const Expr is_as_large = tir::simplify(tir::equal(byte_size(result.type()), byte_size(output.type())));
    if (is_as_large.is_integer(1) &&
        std::ranges::all_of(result.shape(), [&](const Expr& extent) { return sizes_.can_emit(extent); })) {
      storage.buffer = scope_.make_result(*storage.result, result);
      return;
    }
    storage.result.reset();
  }
  storage.block = memory_.allocate(byte_size(output.type()));
  storage.buffer = storage.block->buffer;
}

bool FunctionEmitter::reuse_input(const graph::Node& node, const graph::CallKernel& call) {
  if (!program_.allows_overwriting()) return false;
  for (const size_t index : call.reusable_inputs) {
    Storage& input = storage_of(node.inputs[index]);
    Storage& output = storage_of(node.outputs[0]);
    const bool is_ours = output.result ? input.carried == output.result : input.block || input.carried;
    if (input.readers != call.versions || output.buffer || !is_ours) continue;
    output.buffer = input.buffer;
    output.block = std::exchange(input.block, std::nullopt);
    output.carried = std::exchange(input.carried, std::nullopt);
    return true;
  }
  return false;
}

void FunctionEmitter::release_if_unread(const Value& value) {
  Storage& storage = storage_of(value);
  if (storage.readers == 0 && storage.block) memory_.release(*std::exchange(storage.block, std::nullopt));
}

std::vector<vm::BufferRegister> FunctionEmitter::emit_scope(
    const std::vector<vm::BufferRegister>& arguments) {
  count_readers();
  for (size_t i = 0; i < arguments.size(); ++i) {
    Storage& storage = storage_of(scope_.function->parameters[i]);
    storage.buffer = arguments[i];
    storage.result.reset();
    if (i < scope_.carried.size()) storage.carried = i;
  }
  for (const graph::Node& node : scope_.function->nodes) emit_node(node);
  return emit_results();
}

void FunctionEmitter::emit_node(const graph::Node& node) {
  if (const auto* call = node.as<graph::CallKernel>()) {
    emit_call(node, *call);
  } else if (const auto* host_call = node.as<graph::CallHost>()) {
    emit_host_call(node, *host_call);
  } else if (const auto* require = node.as<graph::Require>()) {
    emit_require(require->requirement, node.origins);
  } else if (const auto* bind = node.as<graph::BindSizes>()) {
    emit_bind_sizes(node, *bind);
  } else if (const auto* named = node.as<graph::NameSize>()) {
    sizes_.bind(named->size, sizes_.emit(named->formula));
  } else if (const auto* branch = node.as<graph::Branch>()) {
    emit_branch(node, *branch);
  } else if (const auto* loop = node.as<graph::Loop>()) {
    emit_loop(node, *loop);
  } else if (node.as<graph::Append>()) {
    emit_append(node);
  } else if (const auto* result = node.as<graph::OpenRankResult>()) {
    emit_open_rank_result(node, *result);
  } else if (const auto* draw = node.as<graph::Draw>()) {
    if (draw->kind == graph::Draw::Kind::Unseeded) program_.add_unseeded_draw(builder_.here());
    sizes_.bind(draw->variable, builder_.define(vm::op::Draw{}));
  } else if (const auto* observe = node.as<graph::Observe>()) {
    // A size may be bound only later, as when a reshape takes its shape from data.
    if (std::ranges::all_of(observe->sizes, [&](const Expr& size) { return sizes_.can_emit(size); })) {
      const Value& value = node.inputs[0];
      builder_.emit(vm::op::Observe{observe->probe, buffer_of(value), value.dtype(),
                                    sizes_.emit(tir::product(value.shape())), sizes_.emit(observe->sizes)});
    }
  } else {
    INGOT_ASSERT(node.as<graph::View>() || node.as<graph::Assemble>(), "{} was not legalized",
                 node.op->name());
  }
  for (const Value& input : node.inputs) {
    --storage_of(input).readers;
    release_if_unread(input);
  }
  for (const Value& output : node.outputs) release_if_unread(output);
}

void FunctionEmitter::emit_require(const graph::Requirement& requirement, const graph::Origins& origins) {
  builder_.emit(vm::op::Require{sizes_.emit(requirement.condition),
                                program_.message(blame(origins, requirement.message)),
                                sizes_.emit(requirement.values)});
}

void FunctionEmitter::emit_bind_sizes(const graph::Node& node, const graph::BindSizes& bind) {
  const vm::BufferRegister buffer = buffer_of(node.inputs[0]);
  int64_t position = 0;
  for (const tir::Var& variable : bind.variables) {
    sizes_.bind(variable, builder_.define(
                              vm::op::ReadInteger{buffer, sizes_.emit(position++), node.inputs[0].dtype()}));
    if (!variable.is_size()) continue;
    emit_require({(variable >= 0) & (variable <= tir::kLargestSize), "{} is not a possible size", {variable}},
                 node.origins);
  }
}

void FunctionEmitter::emit_call(const graph::Node& node, const graph::CallKernel& call) {
  const LaunchPlan& plan = program_.kernel_of(call).plan;
  tir::Substitution sizes;
  for (size_t i = 0; i < plan.sizes.size(); ++i) sizes[plan.sizes[i]] = call.sizes[i];

  std::vector<vm::BufferRegister> buffers = buffers_of(node.inputs);
  for (const Value& output : node.outputs) {
    if (output != node.outputs[0] || !reuse_input(node, call)) place(output);
    buffers.push_back(buffer_of(output));
  }
  if (const vm::BufferRegister output = buffers[node.inputs.size()];
      call.updates_input && output != buffers.front())
    builder_.emit(vm::op::Copy{output, buffers.front(), bytes_of(node.inputs[0])});
  std::vector<Expr> workspace_bytes;
  for (const tir::Buffer& buffer : plan.workspace) {
    const graph::TensorType type{buffer->dtype, tir::simplify(tir::substitute(buffer->shape, sizes))};
    graph::check_size(type);
    workspace_bytes.push_back(byte_size(type));
  }
  if (call.condition) emit_sizes_ahead(plan, sizes, workspace_bytes);
  const uint32_t skip = call.condition ? builder_.emit(vm::op::JumpIf{sizes_.emit(~call.condition)}) : 0;
  const size_t before = sizes_.mark();
  std::vector<MemoryPlanner::Block> workspace;
  for (const Expr& bytes : workspace_bytes)
    buffers.push_back(workspace.emplace_back(memory_.allocate(bytes)).buffer);
  emit_steps(plan.steps, node, sizes, buffers);
  for (const MemoryPlanner::Block& block : workspace) memory_.release(block);
  if (!call.condition) return;
  builder_.land(skip);
  sizes_.forget_since(before);
}

void FunctionEmitter::emit_sizes_ahead(const LaunchPlan& plan, const tir::Substitution& sizes,
                                       std::vector<Expr> wanted) {
  for (const Phase& phase : plan.phases) {
    for (const Expr& size : {phase.tasks, phase.scratch_bytes})
      wanted.push_back(tir::substitute(size, sizes));
    for (const tir::Var& scalar : phase.scalars) wanted.push_back(tir::substitute(scalar, sizes));
  }
  for (const Expr& size : wanted) {
    if (sizes_.can_emit(size)) sizes_.emit(size);
  }
}

void FunctionEmitter::emit_steps(const std::vector<Step>& steps, const graph::Node& node,
                                 const tir::Substitution& sizes,
                                 const std::vector<vm::BufferRegister>& buffers) {
  const CompiledKernel& kernel = program_.kernel_of(*node.as<graph::CallKernel>());
  const auto emit_size = [&](const Expr& expr) { return sizes_.emit(tir::substitute(expr, sizes)); };
  for (const Step& step : steps) {
    if (!step.counter) {
      const Phase& phase = kernel.plan.phases[step.phase];
      vm::op::Launch launch{program_.call_site(node, kernel.symbols[step.phase]), emit_size(phase.tasks),
                            emit_size(phase.scratch_bytes), buffers};
      for (const tir::Var& scalar : phase.scalars) launch.scalars.push_back(emit_size(scalar));
      builder_.emit(std::move(launch));
      continue;
    }
    const size_t before = sizes_.mark();
    const vm::IntegerRegister counter = builder_.integer(0);
    sizes_.bind(step.counter, counter);
    const uint32_t top = builder_.here();
    const uint32_t exit = builder_.emit(vm::op::JumpIf{emit_size(step.counter >= step.extent)});
    emit_steps(step.body, node, sizes, buffers);
    builder_.emit(vm::op::Compute{vm::IntegerOp::Add, counter, sizes_.emit(1), counter});
    builder_.emit(vm::op::Jump{top});
    builder_.land(exit);
    sizes_.forget_since(before);
  }
}

std::vector<vm::BufferRegister> FunctionEmitter::emit_results() {
  std::vector<vm::BufferRegister> results;
  for (uint32_t i = 0; i < scope_.function->results.size(); ++i) {
    const Value& value = scope_.function->results[i].value;
    const bool is_in_place = storage_of(value).buffer && storage_of(value).result == i;
    results.push_back(is_in_place ? buffer_of(value) : scope_.make_result(i, value));
    if (!is_in_place) builder_.emit(vm::op::Copy{results.back(), buffer_of(value), bytes_of(value)});
  }
  return results;
}

}  // namespace ingot::codegen
