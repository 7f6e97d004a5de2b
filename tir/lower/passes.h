#pragma once

// The passes that `lower` runs, in its order. Each keeps what the program computes.

#include "tir/arith/analyzer.h"
#include "tir/ir/stmt.h"

namespace ingot::tir {

/// Replaces each block with its body, in terms of the loops. An initialiser moves out to a nest of its own,
/// before the outermost reduction loop.
Function remove_blocks(const Function& function);

/// Allocates each temporary inside the innermost loop that holds all its uses, and shrinks it to what one
/// iteration touches. This is what turns an accumulator for a whole matrix into one for a tile. One that
/// carries values from an iteration to the next stays outside that loop.
Function compact_buffers(const Function& function);
/// The temporaries that it keeps outside a loop for that reason.
std::vector<Buffer> carrying_temporaries(const Function& function);
/// Whether `Function::writes_whole_boxes` is set, or no temporary carries anything.
bool can_trust_boxes(const Function& function);

/// Gives every buffer one dimension.
Function flatten_buffers(const Function& function);
/// How many elements it sets aside for a buffer that has strides.
Expr span_of(const Buffer& buffer);

/// Simplifies every expression with what the enclosing loops and conditions say, removes loops of one
/// iteration, and moves conditions out of the loops that they do not depend on.
Function simplify_statements(const Function& function);

/// Cuts each long sum of floats into runs, and adds those up with Kahan's compensation. A sum's error then
/// does not grow with its length, whatever the schedule has made of its loops.
Function compensate_sums(const Function& function);

/// Splits each loop marked kPeelAnnotation into the iterations in which its guards always hold, which lose
/// them, and those before and after.
/// Gives each loop marked hint::kUnswitch a version without guards, and a test that chooses.
Function peel_loops(const Function& function);

Function unroll_loops(const Function& function);

/// Turns vectorized loops into vector operations. Guards become masks, and a reduction into one element
/// becomes a horizontal one. A loop whose body has no vector form stays serial.
Function vectorize_loops(const Function& function);

/// The function with another body.
inline Function with_body(Function function, Stmt body) {
  function.body = std::move(body);
  return function;
}

}  // namespace ingot::tir
