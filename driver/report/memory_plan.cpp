#include "driver/report/memory_plan.h"

#include <map>
#include <set>

#include "runtime/core/text.h"
#include "runtime/io/table.h"
#include "vm/artifact/fields.h"

namespace ingot::driver {
namespace {

using vm::BufferRegister;
namespace op = vm::op;

/// The integer registers that are set once, to a number.
class Constants {
 public:
  explicit Constants(const vm::Function& function) {
    for (const vm::Instruction& instruction : function.code) {
      std::visit([this](const auto& typed) { this->note(typed); }, instruction);
    }
  }

  std::optional<int64_t> operator[](vm::IntegerRegister source) const {
    return values_.contains(source.index) ? values_.at(source.index) : std::nullopt;
  }

 private:
  template <typename Op>
  void note(const Op& instruction) {
    if constexpr (std::is_same_v<Op, op::LoadInteger>) {
      const auto [known, is_new] = values_.try_emplace(instruction.result.index, instruction.value);
      if (!is_new) known->second.reset();
    } else if constexpr (requires { vm::IntegerRegister{instruction.result}; }) {
      values_[instruction.result.index].reset();
    }
  }

  std::map<uint32_t, std::optional<int64_t>> values_;
};

std::vector<BufferRegister> buffers_read_by(const vm::Instruction& instruction) {
  std::vector<BufferRegister> buffers;
  const auto note = [&]<typename Operand>(const Operand& operand) {
    if constexpr (std::is_same_v<Operand, BufferRegister>) buffers.push_back(operand);
    if constexpr (std::is_same_v<Operand, std::vector<BufferRegister>>) buffers = operand;
    if constexpr (std::is_same_v<Operand, std::vector<op::HostInput>>) {
      for (const op::HostInput& input : operand) buffers.push_back(input.buffer);
    }
  };
  std::visit([&](const auto& typed) { vm::for_each_operand(typed, note); }, instruction);
  return buffers;
}

std::string name_of(const vm::CallSite& site) { return site.nodes.empty() ? site.name : site.nodes[0].name; }

std::string table_of(const MemoryPlan& plan, size_t width) {
  using runtime::Column;
  std::vector<runtime::Row> rows;
  for (const MemoryPlan::Block& block : plan.blocks) {
    rows.push_back(
        {block.slot ? fmt::format("slot {}", *block.slot) : fmt::format("arena + {}", block.offset),
         block.bytes ? std::to_string(*block.bytes) : "varies", fmt::format("{}-{}", block.first, block.last),
         block.owner});
  }
  return runtime::format_table(
      {{"place"}, {"bytes", Column::Number}, {"instructions", Column::Number}, {"made by", Column::Path}},
      rows, width);
}

}  // namespace

std::optional<BufferRegister> arena_of(const vm::Function& function) {
  for (const vm::Instruction& instruction : function.code) {
    if (const auto* reserve = std::get_if<op::Reserve>(&instruction)) return reserve->result;
  }
  return std::nullopt;
}

MemoryPlan find_memory_plan(const vm::Program& program, const vm::Function& function) {
  const Constants constants(function);
  const std::optional<BufferRegister> arena = arena_of(function);
  MemoryPlan plan;
  std::set<uint32_t> slots;
  std::map<uint32_t, size_t> block_of_register;
  const auto add = [&](BufferRegister buffer, const MemoryPlan::Block& block) {
    const auto [known, is_new] = block_of_register.try_emplace(buffer.index, plan.blocks.size());
    if (is_new) plan.blocks.push_back(block);
    if (plan.blocks[known->second].bytes != block.bytes) plan.blocks[known->second].bytes.reset();
  };
  for (size_t now = 0; now < function.code.size(); ++now) {
    const vm::Instruction& instruction = function.code[now];
    if (const auto* reserve = std::get_if<op::Reserve>(&instruction); reserve && reserve->result == arena) {
      plan.arena_bytes = constants[reserve->bytes].value_or(0);
    } else if (reserve) {
      slots.insert(reserve->slot);
      add(reserve->result, {reserve->slot, 0, constants[reserve->bytes], now, now});
    } else if (const auto* view = std::get_if<op::View>(&instruction); view && view->source == arena) {
      add(view->result,
          {std::nullopt, constants[view->offset].value_or(0), constants[view->bytes], now, now});
    } else if (const auto* call = std::get_if<op::CallHost>(&instruction)) {
      for (const op::HostOutput& output : call->outputs) {
        slots.insert(output.slot);
        add(output.buffer,
            {output.slot, 0, std::nullopt, now, now, name_of(program.call_sites[call->call_site])});
      }
    }
    for (const BufferRegister buffer : buffers_read_by(instruction)) {
      if (!block_of_register.contains(buffer.index)) continue;
      MemoryPlan::Block& block = plan.blocks[block_of_register[buffer.index]];
      block.last = now;
      if (const auto* launch = std::get_if<op::Launch>(&instruction); launch && block.owner.empty())
        block.owner = name_of(program.call_sites[launch->call_site]);
    }
  }
  plan.slots = slots.size();
  return plan;
}

std::string memory_plan(const vm::Program& program, size_t width) {
  return runtime::join(program.functions, "\n", [&](const vm::Function& function) {
    const MemoryPlan plan = find_memory_plan(program, function);
    return fmt::format("function {}: arena {}, slots: {}\n", runtime::printable(function.name),
                       runtime::format_bytes(plan.arena_bytes), plan.slots) +
           table_of(plan, width);
  });
}

}  // namespace ingot::driver
