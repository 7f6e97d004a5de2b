#include "vm/bytecode/disassembler.h"

#include "runtime/core/text.h"
#include "runtime/io/table.h"
#include "vm/artifact/fields.h"

namespace ingot::vm {
namespace {

using runtime::join;

std::string text_of(IntegerRegister source) { return "i" + std::to_string(source.index); }
std::string text_of(BufferRegister source) { return "b" + std::to_string(source.index); }
std::string text_of(int64_t number) { return std::to_string(number); }
std::string text_of(DType dtype) { return std::string(name_of(dtype)); }

template <typename Register>
std::string text_of(const std::vector<Register>& sources) {
  return "[" + join(sources, ", ", [](Register source) { return text_of(source); }) + "]";
}

/// Such as "b2: f32[i0, i1]".
std::string tensor_text(const auto& operand) {
  return text_of(operand.buffer) + ": " + text_of(operand.dtype) + text_of(operand.shape);
}

std::string text_of(const op::CallHost& call, std::string_view name) {
  const auto output_text = [](const op::HostOutput& output) {
    return fmt::format("{} in slot {}", tensor_text(output), output.slot);
  };
  return fmt::format("({}) = {} {}, ({})", join(call.outputs, ", ", output_text), name, call.call_site,
                     join(call.inputs, ", ", tensor_text<op::HostInput>));
}

template <typename Op>
std::string text_of(const Op& instruction, std::string_view name) {
  std::vector<std::string> operands;
  for_each_operand(instruction, [&]<typename Operand>(const Operand& operand) {
    if constexpr (std::is_same_v<Operand, IntegerOp>) {
      name = name_of(operand);
    } else {
      operands.push_back(text_of(operand));
    }
  });
  std::string text;
  if constexpr (HasResult<Op>) text = text_of(instruction.result) + " = ";
  text += name;
  return operands.empty() ? text : text + " " + join(operands, ", ");
}

std::string describe(const CallSite& site) {
  return site.nodes.empty() ? site.name : fmt::format("{}, for {}", site.name, site.nodes[0].name);
}

/// What an instruction's index refers to.
struct Commenter {
  const Program& program;
  const Signature& signature;

  std::string operator()(const op::InputDim& dim) const { return signature.inputs[dim.input].name; }
  std::string operator()(const op::Input& read) const { return signature.inputs[read.input].name; }
  std::string operator()(const op::Output& output) const { return signature.outputs[output.output].name; }
  std::string operator()(const op::Constant& read) const {
    return program.constants[read.constant].type_name();
  }
  std::string operator()(const op::Launch& launch) const {
    return describe(program.call_sites[launch.call_site]);
  }
  std::string operator()(const op::CallHost& call) const {
    return describe(program.call_sites[call.call_site]);
  }
  std::string operator()(const op::Require& require) const {
    const std::string& message = program.messages[require.message];
    return message.substr(0, message.find('\n'));
  }
  std::string operator()(const auto&) const { return ""; }
};

std::string text_of(const std::vector<Parameter>& parameters) {
  return join(parameters, ", ", [](const Parameter& parameter) {
    return runtime::printable(parameter.name + ": " + type_name(parameter));
  });
}

std::string disassemble(const Program& program, const Function& function) {
  const Signature& signature = function.signature;
  std::string text = fmt::format("function {}({}) -> ({})\n", runtime::printable(function.name),
                                 text_of(signature.inputs), text_of(signature.outputs));
  for (size_t position = 0; position < function.code.size(); ++position) {
    const Instruction& instruction = function.code[position];
    text += fmt::format(
        "{:5}  {}", position,
        std::visit([&](const auto& typed) { return text_of(typed, name_of(instruction)); }, instruction));
    const std::string comment = std::visit(Commenter{program, signature}, instruction);
    text += comment.empty() ? "\n" : "  ; " + runtime::printable(comment) + "\n";
  }
  return text;
}

}  // namespace

std::string disassemble(const Program& program) {
  return join(program.functions, "\n",
              [&](const Function& function) { return disassemble(program, function); });
}

}  // namespace ingot::vm
