#pragma once

#include <string>

#include "tir/target/target.h"

namespace llvm {
class Target;
}  // namespace llvm

namespace ingot::codegen {

const llvm::Target& back_end(const std::string& triple);

/// What LLVM is told of a processor: the least of its family, and the features that it has beyond that.
struct Subtarget {
  std::string cpu;
  std::string features;
};
Subtarget subtarget_of(const tir::Target& target);

}  // namespace ingot::codegen
