#pragma once

#include "graph/ir/operator.h"

namespace ingot::graph {

/// An operator with two definitions of one result: for a few rows, as in a decoder's step, and for many, as
/// in its prompt. Where only a run can tell which suits, legalization makes a kernel of each, with all that
/// is fused into it, and the VM launches one of them.
struct Versioned : Operator {
  void define(Definition& definition) const final {
    is_step.is_integer(1) ? define_step(definition) : define_bulk(definition);
  }
  virtual void define_step(Definition& definition) const = 0;
  virtual void define_bulk(Definition& definition) const = 0;

  /// A simplified condition on sizes. It affects only speed.
  Expr is_step;
};

}  // namespace ingot::graph
