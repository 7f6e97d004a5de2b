#pragma once

#include "graph/ops/trees.h"
#include "tir/target.h"

namespace ingot::graph {

/// The form of a TreeEnsemble node for a CPU, which gives the same bits. Each row's features become integer
/// keys, and many walks then go through the tables of trees_tables.h side by side, with no branch on data.
Value walk_trees(Builder& builder, const Node& node, const tir::Target& target);

}  // namespace ingot::graph
