#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "codegen/kernel.h"
#include "graph/ir/instructions.h"
#include "vm/bytecode/program.h"
#include "vm/machine/loading.h"

namespace ingot::codegen {

/// Gives the machine code for a call. Calls of identical kernels get the same.
using KernelLookup = std::function<const CompiledKernel&(const graph::CallKernel&)>;

/// Assembles a VM program from legalized functions, whose nodes are all instructions.
class ProgramEmitter {
 public:
  ProgramEmitter(const tir::Target& target, std::string machine_code, KernelLookup kernel_of);

  void add_function(const graph::Function& function);
  vm::Program finish() { return std::move(program_); }

  // The program's tables. Each gives the position of an entry, which it adds if that is new.
  uint32_t constant(const Tensor& data);
  uint32_t message(const std::string& text);
  /// Always a new entry.
  uint32_t call_site(const graph::Node& node, const std::string& symbol);
  uint32_t host_call_site(const graph::Node& node);
  /// `instruction` is a position in the function that is being added.
  void add_unseeded_draw(uint32_t instruction);

  /// Whether an output may take over an input's memory. A GPU reads inputs through a cache that is only for
  /// what the kernel does not write.
  bool allows_overwriting() const { return !vm::is_for_cuda(program_); }
  const CompiledKernel& kernel_of(const graph::CallKernel& call) const { return kernel_of_(call); }

 private:
  vm::Program program_;
  KernelLookup kernel_of_;
  /// By their bytes, so that weights which two branches have each packed are stored once.
  std::map<std::string_view, uint32_t> constants_;
  std::unordered_map<std::string, uint32_t> messages_;
  std::unordered_map<std::string, uint32_t> kernels_;
  /// By their encoding, so that equal tables are stored and built once.
  std::unordered_map<std::string, uint32_t> host_functions_;
  const graph::Node* latest_call_ = nullptr;
};

}  // namespace ingot::codegen
