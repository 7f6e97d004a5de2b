#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/tensor.h"
#include "runtime/host/attributes.h"
#include "vm/bytecode/bytecode.h"
#include "vm/bytecode/work.h"
#include "vm/machine/signature.h"

// Artifacts store these structs field by field, so a change to them needs a new format version.

namespace ingot::vm {

inline constexpr std::string_view kMainFunction = "main";

/// An entry point.
struct Function {
  std::string name{kMainFunction};
  Signature signature;
  uint32_t integer_registers = 0;
  uint32_t buffer_registers = 0;
  /// How many storage slots the code uses. A VM's functions share its slots.
  uint32_t slots = 0;
  std::vector<Instruction> code;
};

struct Kernel {
  /// Its name in the program's machine code.
  std::string symbol;
};

/// A function that the runtime or the user's program supplies, and the attributes that it is called with.
struct HostFunctionUse {
  std::string name;
  runtime::HostAttributes attributes;
};

struct OnnxNode {
  std::string name;
  std::string op_type;
};

/// What arranged a kernel's loops: nothing, a rule, a record of a tuning database, or the program's author.
/// Host marks the call of a host function, which has no kernel.
enum class Scheduler : uint8_t { None, Rule, Record, Hand, Host };

/// One use of a kernel or a host function, in the user's terms.
struct CallSite {
  bool calls_host() const { return scheduler == Scheduler::Host; }

  /// A position among the program's kernels, or among its host functions.
  uint32_t kernel = 0;
  std::string name;
  /// What was fused into this launch. A profile files it under the first node's operator type.
  std::vector<OnnxNode> nodes;
  /// The operands' shapes, for display.
  std::string shapes;
  /// The whole message for each failure that the kernel can return.
  std::vector<std::string> failures;
  /// A call that takes several launches has a site for each, one after another. This counts them from zero.
  uint32_t phase = 0;
  Scheduler scheduler = Scheduler::None;
  /// That of the whole call. Empty in the later phases.
  Work work;
};

/// How the compiler scheduled a kernel by default, a line for each step. Each starts with a word and a colon:
/// the name of the schedule that took some blocks; "refused" for one that could not be applied; or "scalar"
/// for a buffer that takes much of the work and has no vectors.
struct KernelSchedule {
  static bool is_refusal(const std::string& line) { return line.starts_with("refused: "); }
  static std::string word_of(const std::string& line) { return line.substr(0, line.find(':')); }

  /// As its call sites have it.
  std::string name;
  std::vector<std::string> lines;
};

/// What a kernel computes in, such as "float32" or "int8".
struct KernelPrecision {
  /// As its call sites have it.
  std::string name;
  std::string precision;
};

/// What was chosen for the products of one ONNX node.
struct LayerPrecision {
  OnnxNode node;
  std::string precision;
  /// Of the squared error. They add up to one, or to zero.
  double error_share = 0;
  double saved_ms = 0;
};

/// A limit on the relative error of each output, and what the compiler made of it.
struct ErrorBudget {
  /// Zero if there was none.
  double max_error = 0;
  /// The largest on the samples that were held out of the search.
  double measured_error = 0;
  uint32_t search_samples = 0;
  uint32_t held_out_samples = 0;
  /// Those of a run on the compiling machine.
  double float32_ms = 0;
  double ms = 0;
  std::vector<LayerPrecision> layers;
};

/// What became of an ONNX node that is in no kernel. Lost means that a pass forgot its name, which is a bug.
enum class Fate : uint8_t { Folded, Removed, Bytecode, Lost };

struct AbsentNode {
  OnnxNode node;
  Fate fate = Fate::Lost;
  /// Such as "a view of the same memory".
  std::string reason;
};

/// An instruction of a program.
struct CodePosition {
  bool operator==(const CodePosition&) const = default;

  uint32_t function;
  uint32_t instruction;
};

/// All that the compiler makes of a model.
struct Program {
  std::string target;
  /// What the code needs of the CPU, among `runtime::known_cpu_features()`.
  std::vector<std::string> cpu_features;
  /// For a CPU, the bytes of an ELF shared object. May be empty if there are no kernels.
  std::string machine_code;
  std::vector<Kernel> kernels;
  std::vector<CallSite> call_sites;
  std::vector<KernelSchedule> schedules;
  /// The texts of Require instructions.
  std::vector<std::string> messages;
  std::vector<Tensor> constants;
  std::vector<Function> functions;
  /// With the nodes of the call sites, these are all that the model had.
  std::vector<AbsentNode> absent_nodes;
  /// The Draws of nodes that have no seed.
  std::vector<CodePosition> unseeded_draws;
  std::vector<HostFunctionUse> host_functions;
  /// Empty in the programs of older artifacts.
  std::vector<KernelPrecision> precisions;
  ErrorBudget budget;
  /// That of the artifact that it was read from, if it was. It is always saved in the present one.
  std::optional<uint32_t> format_version;
};

inline size_t weight_bytes(const Program& program) {
  size_t bytes = 0;
  for (const Tensor& constant : program.constants) bytes += constant.bytes();
  return bytes;
}

}  // namespace ingot::vm
