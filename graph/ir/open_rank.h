#pragma once

#include "graph/ir/instructions.h"

namespace ingot::graph {

/// The shape that a tensor has in those runs in which a condition holds.
struct ShapeCase {
  Expr condition;
  Shape shape;
};

/// Gives the caller a result whose rank depends on the run: the input's elements, in the shape of the one
/// case that holds. The output has the input's type, and may only be one result of an entry point.
struct OpenRankResult final : Instruction {
  explicit OpenRankResult(std::vector<ShapeCase> cases) : cases(std::move(cases)) {}
  std::string name() const override { return "open_rank_result"; }
  std::string attributes() const override;

  std::vector<ShapeCase> cases;
};

}  // namespace ingot::graph
