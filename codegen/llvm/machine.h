#pragma once

// LLVM's back end: from a module to machine code.

#include <memory>
#include <string>

#include "tir/target/target.h"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace ingot::codegen {

class Machine {
 public:
  explicit Machine(const tir::Target& target);
  ~Machine();

  /// Gives a new module the target's triple and data layout.
  void prepare(llvm::Module& module) const;
  /// Runs the few passes that generated code needs. Loops are as the schedule made them, and stay so.
  void optimize(llvm::Module& module) const;
  /// These two use up the module.
  std::string object_of(llvm::Module& module) const;
  std::string assembly_of(llvm::Module& module) const;

 private:
  std::shared_ptr<llvm::TargetMachine> machine_;
};

}  // namespace ingot::codegen
