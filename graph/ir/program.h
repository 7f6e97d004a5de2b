#pragma once

// From compute definitions to tensor programs.

#include "graph/ir/operator.h"

namespace ingot::graph {

/// The stage as a block whose axes have no bindings yet.
tir::Block to_block(const Stage& stage);
/// A program with one block, in its own loops, for each stage. Its sizes are the variables that are left
/// free, in order of appearance, and every other buffer that it touches is a temporary.
tir::Function to_program(std::string name, std::vector<Buffer> parameters, const std::vector<Stage>& stages);
/// The parameters are the definition's inputs and then its outputs.
tir::Function to_program(std::string name, const Definition& definition);

/// Whether the stage is `output[axes] = value`, and so can be written out in place of a load.
bool is_map(const Stage& stage);
/// The value of such a stage at these indices.
Expr value_at(const Stage& stage, const Indices& indices);

/// The number of nodes in the tree.
size_t size_of(const Expr& expr);

/// `left` combined with `right`, and the value that leaves the other as it is.
Expr combine(Reducer reducer, const Expr& left, const Expr& right);
Expr identity_of(Reducer reducer, DType dtype);

}  // namespace ingot::graph
