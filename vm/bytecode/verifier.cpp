#include "vm/bytecode/verifier.h"

#include <algorithm>
#include <map>
#include <set>

#include "runtime/core/shape.h"
#include "runtime/io/table.h"
#include "vm/artifact/fields.h"
#include "vm/bytecode/open_rank.h"

namespace ingot::vm {
namespace {

using runtime::printable;

void check_index(std::string_view what, size_t index, size_t count) {
  if (index >= count) throw Error("{} {} is out of range: there are {}", what, index, count);
}

/// The buffer registers that can name a part of an input or a constant, whatever order the code runs in.
std::set<uint32_t> find_read_only_buffers(const Function& function) {
  std::vector<uint32_t> pending;
  std::multimap<uint32_t, uint32_t> aliases;
  for (const Instruction& instruction : function.code) {
    if (const auto* input = std::get_if<op::Input>(&instruction)) {
      pending.push_back(input->result.index);
    } else if (const auto* constant = std::get_if<op::Constant>(&instruction)) {
      pending.push_back(constant->result.index);
    } else if (const auto* view = std::get_if<op::View>(&instruction)) {
      aliases.emplace(view->source.index, view->result.index);
    } else if (const auto* move = std::get_if<op::MoveBuffer>(&instruction)) {
      aliases.emplace(move->source.index, move->result.index);
    }
  }
  std::set<uint32_t> found;
  while (!pending.empty()) {
    const uint32_t buffer = pending.back();
    pending.pop_back();
    if (!found.insert(buffer).second) continue;
    for (auto [alias, end] = aliases.equal_range(buffer); alias != end; ++alias)
      pending.push_back(alias->second);
  }
  return found;
}

/// The most registers of one kind that the code can write.
size_t count_writes(const Function& function) {
  size_t writes = function.code.size();
  for (const Instruction& instruction : function.code) {
    const auto* call = std::get_if<op::CallHost>(&instruction);
    if (call == nullptr) continue;
    for (const op::HostOutput& output : call->outputs) writes += 1 + output.shape.size();
  }
  return writes;
}

class FunctionVerifier {
 public:
  FunctionVerifier(const Program& program, const Function& function)
      : program_(program), function_(function), read_only_buffers_(find_read_only_buffers(function)) {}

  void run() {
    check_signature();
    if (function_.code.empty() || !(std::holds_alternative<op::Return>(function_.code.back()) ||
                                    std::holds_alternative<op::Jump>(function_.code.back()))) {
      throw Error("it does not end with a return or a jump");
    }
    // A VM allocates them before it runs anything, so a small file must not be able to ask for many.
    if (std::max({function_.integer_registers, function_.buffer_registers, function_.slots}) >
        count_writes(function_)) {
      throw Error("it has more registers or slots than instructions");
    }

    integer_is_written_.resize(function_.integer_registers);
    buffer_is_written_.resize(function_.buffer_registers);
    for_each_instruction([&]<typename Op>(const Op& instruction) {
      if constexpr (HasResult<Op>) is_written(instruction.result) = true;
      if constexpr (std::is_same_v<Op, op::CallHost>) note_outputs(instruction);
    });
    for_each_instruction([&](const auto& instruction) {
      for_each_operand(instruction, [&](const auto& operand) { check_operand(operand); });
      check(instruction);
    });
  }

 private:
  template <typename Visit>
  void for_each_instruction(const Visit& visit) {
    for (size_t position = 0; position < function_.code.size(); ++position) {
      try {
        std::visit(visit, function_.code[position]);
      } catch (const Error& error) {
        throw Error("instruction {} ({}): {}", position, name_of(function_.code[position]), error.what());
      }
    }
  }

  void check_signature() {
    std::set<std::string_view> names;
    for (const Parameter& input : function_.signature.inputs) {
      if (!names.insert(input.name).second) throw Error("two inputs are named \"{}\"", printable(input.name));
      check_parameter(input);
    }
    for (const Parameter& output : function_.signature.outputs) check_parameter(output);
  }

  static void check_parameter(const Parameter& parameter) {
    check_operand(parameter.dtype);
    if (parameter.shape.size() > runtime::kLargestRank)
      throw Error("\"{}\" has more than {} axes", printable(parameter.name), runtime::kLargestRank);
  }

  std::vector<bool>::reference is_written(IntegerRegister source) {
    check_index("integer register", source.index, integer_is_written_.size());
    return integer_is_written_[source.index];
  }

  std::vector<bool>::reference is_written(BufferRegister source) {
    check_index("buffer register", source.index, buffer_is_written_.size());
    return buffer_is_written_[source.index];
  }

  void note_outputs(const op::CallHost& call) {
    for (const op::HostOutput& output : call.outputs) {
      is_written(output.buffer) = true;
      for (const IntegerRegister extent : output.shape) is_written(extent) = true;
    }
  }

  // What an operand's type says about it.

  void check_operand(IntegerRegister source) {
    if (!is_written(source)) throw Error("nothing writes i{}", source.index);
  }
  void check_operand(BufferRegister source) {
    if (!is_written(source)) throw Error("nothing writes b{}", source.index);
  }
  template <typename Item>
  void check_operand(const std::vector<Item>& items) {
    for (const Item& item : items) check_operand(item);
  }
  void check_operand(const op::HostInput& input) { check_host_operand(input); }
  void check_operand(const op::HostOutput& output) {
    check_host_operand(output);
    check_index("slot", output.slot, function_.slots);
  }
  void check_host_operand(const auto& operand) {
    if (operand.shape.size() > runtime::kLargestRank)
      throw Error("it has more than {} axes", runtime::kLargestRank);
    for_each_field(operand, [this](const auto& field) { this->check_operand(field); });
  }
  static void check_operand(IntegerOp operation) {
    check_index("operation", static_cast<size_t>(operation), static_cast<size_t>(IntegerOp::Xor) + 1);
  }
  static void check_operand(DType dtype) { size_of(dtype); }  // It throws for a number that names no type.
  static void check_operand(int64_t) {}

  // What only the instruction says.

  const Parameter& input(uint32_t index) const {
    check_index("input", index, function_.signature.inputs.size());
    return function_.signature.inputs[index];
  }
  const CallSite& call_site(uint32_t index) const {
    check_index("call site", index, program_.call_sites.size());
    return program_.call_sites[index];
  }
  static void check_integer(DType dtype) {
    if (is_float(dtype) || dtype == DType::String) throw Error("{} is not an integer type", name_of(dtype));
  }
  void check_writable(BufferRegister buffer) const {
    if (read_only_buffers_.contains(buffer.index))
      throw Error("it writes to b{}, which can name an input or a constant", buffer.index);
  }

  void check(const op::InputDim& dim) const { check_index("axis", dim.axis, input(dim.input).shape.size()); }
  void check(const op::Input& read) const { input(read.input); }
  void check(const op::Require& require) const {
    check_index("message", require.message, program_.messages.size());
  }
  void check(const op::Constant& read) const {
    check_index("constant", read.constant, program_.constants.size());
  }
  void check(const op::Reserve& reserve) const { check_index("slot", reserve.slot, function_.slots); }
  void check(const op::Launch& launch) const {
    if (call_site(launch.call_site).calls_host()) throw Error("its call site is that of a host function");
  }
  void check(const op::CallHost& call) const {
    if (!call_site(call.call_site).calls_host()) throw Error("its call site is that of a kernel");
    std::set<uint32_t> slots;
    for (const op::HostOutput& output : call.outputs) {
      if (!slots.insert(output.slot).second) throw Error("two outputs lie in slot {}", output.slot);
    }
  }
  void check(const op::ReadInteger& read) const { check_integer(read.dtype); }
  void check(const op::WriteInteger& write) const {
    check_integer(write.dtype);
    check_writable(write.buffer);
  }
  void check(const op::Copy& copy) const { check_writable(copy.destination); }
  void check(const op::Jump& jump) const { check_index("target", jump.target, function_.code.size()); }
  void check(const op::JumpIf& jump) const { check_index("target", jump.target, function_.code.size()); }
  void check(const op::Output& output) const {
    check_index("output", output.output, function_.signature.outputs.size());
    const Parameter& declared = function_.signature.outputs[output.output];
    const size_t rank = declared.shape.size();
    if (output.shape.size() > runtime::kLargestRank)
      throw Error("it has more than {} axes", runtime::kLargestRank);
    if (output.shape.size() != rank && !has_open_rank(declared))
      throw Error("the rank is {}, but the signature says {}", output.shape.size(), rank);
  }
  void check(const auto&) const {}

  const Program& program_;
  const Function& function_;
  std::set<uint32_t> read_only_buffers_;
  std::vector<bool> integer_is_written_;
  std::vector<bool> buffer_is_written_;
};

}  // namespace

void verify(const Program& program) {
  for (const CallSite& site : program.call_sites) {
    const size_t count = site.calls_host() ? program.host_functions.size() : program.kernels.size();
    if (site.kernel >= count) {
      throw Error("invalid program: call site \"{}\" uses {} {}, and there are {}", printable(site.name),
                  site.calls_host() ? "host function" : "kernel", site.kernel, count);
    }
  }
  if (program.functions.empty()) throw Error("invalid program: it has no functions");
  std::set<std::string_view> names;
  for (const Function& function : program.functions) {
    try {
      if (!names.insert(function.name).second) throw Error("another function has the same name");
      FunctionVerifier(program, function).run();
    } catch (const Error& error) {
      throw Error("invalid program: function \"{}\": {}", printable(function.name), error.what());
    }
  }
}

}  // namespace ingot::vm
