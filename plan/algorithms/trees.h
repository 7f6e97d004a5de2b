#pragma once

#include "graph/ir/graph.h"
#include "tir/target/target.h"

namespace ingot::plan {

/// Gives each TreeEnsemble its form for a CPU, which gives the same bits. Each row's features become integer
/// keys, and many walks then go through the tables of tree_tables.h side by side, with no branch on data.
graph::Function lay_out_trees(const graph::Function& function, const tir::Target& target);

}  // namespace ingot::plan
