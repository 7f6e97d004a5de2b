#include "tests/cuda/stand_in/instructions/decoder.h"

#include <algorithm>

#include "tests/cuda/stand_in/fault.h"
#include "tests/cuda/stand_in/instructions/reader.h"
#include "tests/cuda/stand_in/instructions/symbols.h"

namespace ingot::stand_in {
namespace {

/// Names the end of a function. No label of PTX is empty.
constexpr std::string_view kReturnLabel;
constexpr int kDeepestCall = 16;

class Decoder {
 public:
  Decoder(const syntax::Module& module, Kernel& kernel)
      : module_(module), kernel_(kernel), symbols_(kernel) {}

  void decode_entry(const GlobalAddresses& globals) {
    declare_parameters();
    declare_variables(globals);
    decode_body(*kernel_.source);
    kernel_.code.push_back({.flow = Flow::Exit, .source = current});
  }

  const syntax::Instruction* current = nullptr;

 private:
  /// The jumps of one function, by the index of each, and where its labels are.
  struct Jumps {
    std::vector<std::pair<size_t, std::string_view>> sources;
    std::map<std::string_view, uint32_t> labels;
  };

  void declare_parameters() {
    uint64_t end = 0;
    for (const syntax::Variable& parameter : kernel_.source->parameters) {
      const uint64_t start = (end + parameter.alignment - 1) / parameter.alignment * parameter.alignment;
      symbols_.bind(parameter.name, {Space::Parameter, start});
      kernel_.parameters.push_back({start, parameter.bytes});
      end = start + parameter.bytes;
    }
  }

  /// Shared variables count against a kernel only if it names them. They all come before the dynamic ones.
  void declare_variables(const GlobalAddresses& globals) {
    std::vector<const syntax::Variable*> shared;
    for (const syntax::Variable& variable : module_.variables) {
      if (variable.space == Space::Shared) {
        shared.push_back(&variable);
      } else {
        symbols_.bind(variable.name, {variable.space, globals.at(variable.name)});
      }
    }
    std::erase_if(shared,
                  [&](const auto* variable) { return !mentions(*kernel_.source, variable->name, 0); });
    for (const syntax::Statement& statement : kernel_.source->body) {
      const auto* variable = std::get_if<syntax::Variable>(&statement);
      if (variable != nullptr && variable->space == Space::Shared) shared.push_back(variable);
    }

    uint64_t alignment = 1;
    for (const syntax::Variable* variable : shared) {
      if (variable->bytes == 0) alignment = std::max(alignment, variable->alignment);
      if (variable->bytes != 0) symbols_.declare(*variable);
    }
    const uint64_t dynamic = kernel_.shared.add(0, alignment);
    for (const syntax::Variable* variable : shared) {
      if (variable->bytes == 0) symbols_.bind(variable->name, {Space::Shared, dynamic});
    }
  }

  bool mentions(const syntax::Function& function, std::string_view name, int depth) const {
    for (const syntax::Statement& statement : function.body) {
      const auto* instruction = std::get_if<syntax::Instruction>(&statement);
      if (instruction == nullptr) continue;
      for (const syntax::Operand& operand : instruction->operands) {
        const bool is_call = instruction->opcode.starts_with("call") && depth < kDeepestCall;
        const syntax::Function* callee = is_call ? module_.find(operand.name) : nullptr;
        if (operand.name == name || (callee != nullptr && mentions(*callee, name, depth + 1))) return true;
      }
    }
    return false;
  }

  void decode_body(const syntax::Function& function) {
    Jumps jumps;
    for (const syntax::Statement& statement : function.body) {
      if (const auto* instruction = std::get_if<syntax::Instruction>(&statement)) {
        decode_instruction(*instruction, jumps);
      } else if (const auto* label = std::get_if<syntax::Label>(&statement)) {
        if (!jumps.labels.emplace(label->name, kernel_.code.size()).second)
          stop(Status::InvalidPtx, "the label {} is defined twice", label->name);
      } else if (const auto* variable = std::get_if<syntax::Variable>(&statement)) {
        if (variable->space != Space::Shared) symbols_.declare(*variable);
      } else if (std::get<syntax::Brace>(statement) == syntax::Brace::Open) {
        symbols_.open_scope();
      } else {
        symbols_.close_scope();
      }
    }
    jumps.labels[kReturnLabel] = kernel_.code.size();
    for (const auto& [index, label] : jumps.sources) {
      if (!jumps.labels.contains(label)) {
        current = kernel_.code[index].source;
        stop(Status::InvalidPtx, "unknown label {}", label);
      }
      kernel_.code[index].target = jumps.labels[label];
    }
  }

  void decode_instruction(const syntax::Instruction& source, Jumps& jumps) {
    current = &source;
    Reader reader(source, symbols_);
    if (reader.name() == "call" && source.guard.name.empty()) return inline_call(reader);
    Instruction instruction;
    if (reader.name() == "exit" || (reader.name() == "ret" && depth_ == 0)) {
      instruction.flow = Flow::Exit;
    } else if (reader.name() == "bra" || reader.name() == "ret") {
      reader.accept("uni");
      instruction.flow = Flow::Branch;
      jumps.sources.emplace_back(kernel_.code.size(),
                                 reader.name() == "ret" ? kReturnLabel : reader.operand().name);
    } else {
      instruction = decode_operation(reader);
    }
    reader.finish();
    instruction.source = &source;
    if (!source.guard.name.empty()) {
      instruction.guard = reader.register_of(source.guard);
      instruction.runs_if = !source.guard.is_negated;
    }
    kernel_.code.push_back(std::move(instruction));
  }

  static Instruction decode_operation(Reader& reader) {
    for (const auto family : {decode_data_movement, decode_memory_access, decode_collective,
                              reader.has_float_type() ? decode_float : decode_integer}) {
      if (std::optional<Instruction> instruction = family(reader)) return *std::move(instruction);
    }
    reader.unknown();
  }

  /// The callee's parameters and results become other names for those of the call.
  void inline_call(Reader& reader) {
    reader.accept("uni");
    std::vector<syntax::Operand> results;
    const syntax::Operand* name = &reader.operand();
    if (name->form == syntax::Operand::Form::List) results = std::exchange(name, &reader.operand())->items;
    const auto arguments = reader.has_operand() ? reader.operand().items : std::vector<syntax::Operand>();
    reader.finish();
    const syntax::Function* callee = module_.find(name->name);
    if (callee == nullptr) stop(Status::InvalidPtx, "the function {} is defined nowhere", name->name);
    if (depth_ == kDeepestCall)
      stop(Status::InvalidPtx, "the stand-in cannot run the recursive {}", name->name);
    if (results.size() != callee->results.size() || arguments.size() != callee->parameters.size())
      stop(Status::InvalidPtx, "the call does not fit the parameters of {}", name->name);

    std::vector<std::pair<std::string_view, Symbol>> aliases;
    for (size_t i = 0; i < results.size(); ++i)
      aliases.emplace_back(callee->results[i].name, reader.symbol(results[i]));
    for (size_t i = 0; i < arguments.size(); ++i)
      aliases.emplace_back(callee->parameters[i].name, reader.symbol(arguments[i]));
    symbols_.open_scope();
    for (const auto& [alias, symbol] : aliases) symbols_.bind(alias, symbol);
    ++depth_;
    decode_body(*callee);
    --depth_;
    symbols_.close_scope();
  }

  const syntax::Module& module_;
  Kernel& kernel_;
  Symbols symbols_;
  int depth_ = 0;
};

}  // namespace

Kernel decode_kernel(const syntax::Module& module, const syntax::Function& entry,
                     const GlobalAddresses& globals) {
  Kernel kernel{.source = &entry};
  Decoder decoder(module, kernel);
  try {
    decoder.decode_entry(globals);
  } catch (const Fault& fault) {
    stop(fault.status, "kernel {}, line {}: {}", entry.name,
         decoder.current != nullptr ? decoder.current->line : 0, fault.what());
  }
  return kernel;
}

}  // namespace ingot::stand_in
