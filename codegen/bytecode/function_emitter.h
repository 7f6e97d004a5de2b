#pragma once

#include <unordered_map>

#include "codegen/bytecode/growing_block.h"
#include "codegen/bytecode/memory_planner.h"
#include "codegen/bytecode/program_emitter.h"
#include "graph/ir/control_flow.h"
#include "graph/ir/host_call.h"
#include "graph/ir/open_rank.h"
#include "tir/ir/traverse.h"

namespace ingot::codegen {

tir::Expr byte_size(const graph::TensorType& type);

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
    /// Set if it is that of a value which the loop around carries, and which the body may overwrite.
    std::optional<uint32_t> carried;
  };

  /// Emits the code that finds memory for a result, given its position and a value of its type.
  using ResultMaker = std::function<vm::BufferRegister(uint32_t, const graph::Value&)>;

  /// The function, or the body of a branch or loop, that is being emitted.
  struct Scope {
    const graph::Function* function;
    ResultMaker make_result;
    /// In a loop's body, the memory of the carried values.
    std::vector<GrowingBlock> carried;
    std::unordered_map<graph::Value, graph::Value> viewed;
    std::unordered_map<graph::Value, Storage> storage;
  };

  /// A view lies in the memory of the value that it views, and a part in that of its whole.
  const graph::Value& owner_of(const graph::Value& value) const;
  Storage& storage_of(const graph::Value& value);
  vm::BufferRegister buffer_of(const graph::Value& value);
  std::vector<vm::BufferRegister> buffers_of(const std::vector<graph::Value>& values);
  vm::IntegerRegister bytes_of(const graph::Value& value);
  void count_readers();
  std::vector<vm::BufferRegister> read_inputs();
  void place(const graph::Value& output);
  bool reuse_input(const graph::Node& node, const graph::CallKernel& call);
  void release_if_unread(const graph::Value& value);

  std::vector<vm::BufferRegister> emit_scope(const std::vector<vm::BufferRegister>& arguments);
  void emit_node(const graph::Node& node);
  void emit_require(const graph::Requirement& requirement, const graph::Origins& origins);
  void emit_bind_sizes(const graph::Node& node, const graph::BindSizes& bind);
  void emit_call(const graph::Node& node, const graph::CallKernel& call);
  /// Works out a conditional call's sizes before its test, so that the calls of later layers find them at
  /// hand.
  void emit_sizes_ahead(const LaunchPlan& plan, const tir::Substitution& sizes,
                        std::vector<tir::Expr> wanted);
  void emit_steps(const std::vector<Step>& steps, const graph::Node& node, const tir::Substitution& sizes,
                  const std::vector<vm::BufferRegister>& buffers);
  std::vector<vm::BufferRegister> emit_results();

  // In host_calls.cpp.
  void emit_host_call(const graph::Node& node, const graph::CallHost& call);

  // In control_flow.cpp.
  /// Returns where the body has left its results.
  std::vector<vm::BufferRegister> emit_body(Scope scope, const std::vector<vm::BufferRegister>& arguments);
  void emit_append(const graph::Node& node);
  /// Gives a value a slot, which `reserve` can then size for any value.
  MemoryPlanner::Block place_in_slot(const graph::Value& value);
  vm::BufferRegister reserve(const MemoryPlanner::Block& block, const graph::Value& value);
  void emit_branch(const graph::Node& node, const graph::Branch& branch);
  void emit_open_rank_result(const graph::Node& node, const graph::OpenRankResult& result);
  void emit_loop(const graph::Node& node, const graph::Loop& loop);
  void require_same_extents(const graph::Node& node, const graph::Loop& loop, size_t output);

  ProgramEmitter& program_;
  vm::FunctionBuilder builder_;
  SizeEmitter sizes_;
  MemoryPlanner memory_;
  Scope scope_;
};

}  // namespace ingot::codegen
