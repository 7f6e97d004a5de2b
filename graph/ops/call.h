#pragma once

#include "graph/ir/builder.h"

namespace ingot::graph {

/// The parameters of a program that it writes, which must come after those that it only reads.
size_t count_outputs(const tir::Function& program);

/// Calls a hand-written tensor program on one value for each of its inputs, and returns its outputs. Each of
/// its sizes must be, by itself, an extent of some input. Unless it `is_scheduled`, the rules schedule it.
std::vector<Value> call(Builder& builder, tir::Function program, const std::vector<Value>& inputs,
                        bool is_scheduled = true);

}  // namespace ingot::graph
