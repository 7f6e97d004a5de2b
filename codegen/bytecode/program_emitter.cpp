#include "codegen/bytecode/program_emitter.h"

#include <fmt/format.h>

#include <utility>

#include "codegen/bytecode/function_emitter.h"
#include "codegen/bytecode/work.h"
#include "vm/artifact/encoding.h"

namespace ingot::codegen {
namespace {

template <typename Index, typename Entry>
uint32_t position_in(std::vector<Entry>& table, Index& index, const typename Index::key_type& key,
                     const Entry& entry) {
  const auto [found, is_new] = index.try_emplace(key, table.size());
  if (is_new) table.push_back(entry);
  return found->second;
}

std::string types_of(const std::vector<graph::Value>& values) {
  std::vector<std::string> types;
  for (const graph::Value& value : values) types.push_back(to_string(value.type()));
  return fmt::format("{}", fmt::join(types, ", "));
}

/// The scalars of a host call are the extents of its operands, in order. Each element counts as touched once.
vm::Work work_of_host_call(const graph::Node& node) {
  using Role = vm::Operand::Role;
  vm::Work work;
  const auto add = [&](Role role, const graph::Value& value) {
    vm::Operand& operand = work.operands.emplace_back(vm::Operand{role, value.dtype(), {}, {1.0}});
    for (size_t axis = 0; axis < value.rank(); ++axis) {
      const vm::KernelSize extent{work.sizes++};
      operand.shape.push_back({extent});
      operand.accesses.insert(operand.accesses.end(), {extent, vm::IntegerOp::Mul});
    }
  };
  for (const graph::Value& input : node.inputs) add(input->data ? Role::Weight : Role::Input, input);
  for (const graph::Value& output : node.outputs) add(Role::Output, output);
  return work;
}

}  // namespace

ProgramEmitter::ProgramEmitter(const tir::Target& target, std::string machine_code, KernelLookup kernel_of)
    : program_{target.name == "native" ? target.cpu : target.name, target.features, std::move(machine_code)},
      kernel_of_(std::move(kernel_of)) {}

void ProgramEmitter::add_function(const graph::Function& function) {
  program_.functions.push_back(FunctionEmitter(*this, function).emit());
}

uint32_t ProgramEmitter::constant(const Tensor& data) {
  return position_in(program_.constants, constants_, {static_cast<const char*>(data.data()), data.bytes()},
                     data);
}

uint32_t ProgramEmitter::message(const std::string& text) {
  return position_in(program_.messages, messages_, text, text);
}

void ProgramEmitter::add_unseeded_draw(uint32_t instruction) {
  program_.unseeded_draws.push_back({static_cast<uint32_t>(program_.functions.size()), instruction});
}

uint32_t ProgramEmitter::call_site(const graph::Node& node, const std::string& symbol) {
  const CompiledKernel& kernel = kernel_of(*node.as<graph::CallKernel>());
  const bool has_phases = kernel.symbols.size() > 1;
  vm::CallSite site{.kernel = position_in(program_.kernels, kernels_, symbol, vm::Kernel{symbol}),
                    .name = has_phases ? symbol.substr(0, symbol.find_last_of(".$")) : symbol,
                    .shapes = types_of(node.inputs) + " -> " + types_of(node.outputs),
                    .failures = node.as<graph::CallKernel>()->failures};
  for (const graph::Origin& origin : node.origins) site.nodes.push_back({origin.name, origin.op_type});
  site.scheduler = kernel.scheduler;
  if (std::exchange(latest_call_, &node) == &node) {
    site.phase = program_.call_sites.back().phase + 1;
  } else {
    site.work = count_work(node);
  }
  program_.call_sites.push_back(std::move(site));
  return program_.call_sites.size() - 1;
}

uint32_t ProgramEmitter::host_call_site(const graph::Node& node) {
  const graph::CallHost& call = *node.as<graph::CallHost>();
  const vm::HostFunctionUse use{call.function, call.function_attributes};
  vm::CallSite site{.kernel = position_in(program_.host_functions, host_functions_, vm::encode(use), use),
                    .name = call.function,
                    .shapes = types_of(node.inputs) + " -> " + types_of(node.outputs),
                    .scheduler = vm::Scheduler::Host,
                    .work = work_of_host_call(node)};
  for (const graph::Origin& origin : node.origins) site.nodes.push_back({origin.name, origin.op_type});
  program_.call_sites.push_back(std::move(site));
  return program_.call_sites.size() - 1;
}

}  // namespace ingot::codegen
