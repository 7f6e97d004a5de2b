#pragma once

#include <unordered_map>

#include "codegen/bytecode/memory_planner.h"
#include "codegen/bytecode/program_emitter.h"
#include "tir/ir/traverse.h"

namespace ingot::codegen {

/// Writes the bytecode of one function, and plans its memory on the way.
class FunctionEmitter {
 public:
  FunctionEmitter(ProgramEmitter& program, const graph::Function& function);

  vm::Function emit();

 private:
  /// The memory that a value and its views share.
  struct Storage {
    std::optional<vm::BufferRegister> buffer;
    /// Set if it is working memory, which can be released or overwritten.
    std::optional<MemoryPlanner::Block> block;
    /// How many reads of it are still to come.
    int readers = 0;
    /// The result that it is computed straight into.
    std::optional<uint32_t> result;
  };

  /// A view's storage is that of the value that it views.
  Storage& storage_of(const graph::Value& value);
  vm::BufferRegister buffer_of(const graph::Value& value);
  void count_readers();
  void bind_parameters();
  void place(const graph::Value& output);
  bool reuse_input(const graph::Node& node, const graph::CallKernel& call);
  void release_if_unread(const graph::Value& value);

  void emit_node(const graph::Node& node);
  void emit_require(const graph::Requirement& requirement, const graph::Origins& origins);
  void emit_bind_sizes(const graph::Node& node, const graph::BindSizes& bind);
  void emit_call(const graph::Node& node, const graph::CallKernel& call);
  void emit_steps(const std::vector<Step>& steps, const graph::Node& node, const tir::Substitution& sizes,
                  const std::vector<vm::BufferRegister>& buffers);
  void emit_results();

  ProgramEmitter& program_;
  const graph::Function& function_;
  vm::FunctionBuilder builder_;
  SizeEmitter sizes_;
  MemoryPlanner memory_;
  std::unordered_map<graph::Value, graph::Value> viewed_;
  std::unordered_map<graph::Value, Storage> storage_;
};

}  // namespace ingot::codegen
