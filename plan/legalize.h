#pragma once

#include "graph/passes/passes.h"
#include "tir/target/target.h"

namespace ingot::plan {

/// Turns each operator into the call of a tensor program of its own, as it is defined. Bodies are left alone.
graph::Function legalize_plainly(const graph::Function& function);

/// The same with neighbours sharing a program, and with the algorithms that suit the target. The nodes that
/// give `constants` stay, and so do those that pack weights: the only operators left are for
/// `fold_constants`. With no constants at all, as opposed to none yet, weights are packed by the kernels that
/// read them.
graph::Function legalize(const graph::Function& function, const tir::Target& target,
                         const graph::ValueSet* constants);

}  // namespace ingot::plan
