#pragma once

#include <string>
#include <vector>

#include "codegen/launch_plan.h"
#include "tir/target/target.h"
#include "vm/bytecode/program.h"

namespace ingot::codegen {

struct CompiledKernel {
  LaunchPlan plan;
  /// One for each phase.
  std::vector<std::string> symbols;
  /// A relocatable ELF file.
  std::string object;
  /// Filled in only on request.
  std::string llvm_text;
  std::string assembly;
  /// For reports. The driver sets these.
  vm::Scheduler scheduler = vm::Scheduler::None;
  std::vector<std::string> schedule;
};

/// Compiles a lowered program. The symbols start with its name. May be called from several threads at once.
CompiledKernel compile_kernel(const tir::Function& lowered, const tir::Target& target,
                              bool keep_text = false);

/// Links object files, given as their bytes, into a shared object. It may leave only the C library's
/// functions undefined. Throws Error if the linker refuses a file.
std::string link(const std::vector<std::string>& objects);

}  // namespace ingot::codegen
