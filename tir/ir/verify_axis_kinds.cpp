#include <algorithm>
#include <unordered_set>

#include "tir/arith/analyzer.h"
#include "tir/ir/traverse.h"
#include "tir/ir/verify.h"

namespace ingot::tir {
namespace {

/// Checks one axis against the stores of its block.
class AxisChecker {
 public:
  AxisChecker(const Block& block, const Axis& axis) : block_(block), axis_(axis), derived_{axis.var} {}

  void check(const Stmt& statement) {
    visit(statement, [&](const Stmt& part) {
      if (const auto* let = part.as<Let>()) {
        if (depends(let->value)) derived_.push_back(let->var);
      } else if (const auto* loop = part.as<For>()) {
        // A spatial axis may pick its elements through an extent, as at the edge of a tile.
        if (axis_.kind == AxisKind::Spatial && depends(loop->extent)) derived_.push_back(loop->var);
      } else if (const auto* allocation = part.as<Allocate>()) {
        own_buffers_.insert(allocation->buffer);
      } else if (part.as<Store>() != nullptr) {
        check_store(part);
      }
    });
  }

 private:
  bool depends(const Expr& expr) const {
    return std::ranges::any_of(derived_, [&](const Expr& variable) { return uses(expr, variable); });
  }

  void check_store(const Stmt& statement) const {
    const Store& store = *statement.as<Store>();
    const bool is_used =
        std::ranges::any_of(store.indices, [&](const Expr& index) { return depends(index); });
    const bool is_spatial = axis_.kind == AxisKind::Spatial;
    if (own_buffers_.contains(store.buffer) || is_used == is_spatial) return;
    throw VerifyError(
        fmt::format("axis \"{}\" of block \"{}\" is {} axis, but the store to \"{}\" {}", axis_.var.name(),
                    block_.name, is_spatial ? "a spatial" : "a reduce", store.buffer->name,
                    is_spatial ? "does not use it: put `reduce` before the axis if it is summed over"
                               : "uses it as an index: make it spatial, or write plain loops with no block"),
        statement);
  }

  const Block& block_;
  const Axis& axis_;
  /// The axis, and the variables that are computed from it.
  std::vector<Expr> derived_;
  std::unordered_set<Buffer> own_buffers_;
};

/// Such an axis is of either kind. The guard of a split may leave it one value, whatever its extent.
bool has_one_value(const Block& block, const Axis& axis) {
  if (axis.extent.is_integer(1) || !block.predicate) return axis.extent.is_integer(1);
  Analyzer analyzer;
  for (const Axis& each : block.axes) {
    if (each.binding.is(Op::Variable)) analyzer.bind(Var::from(each.binding), each.extent);
  }
  analyzer.assume(block.predicate);
  return analyzer.can_prove(axis.binding <= 0);
}

}  // namespace

void verify_axis_kinds(const Function& function) {
  visit(function.body, [](const Stmt& statement) {
    const auto* block = statement.as<Block>();
    if (block == nullptr) return;
    // The stores of an inner block answer to its own axes. They may fill a temporary for each tile anew.
    const Stmt contents = sequence({block->init, block->body});
    if (contains<Block>(contents)) return;
    for (const Axis& axis : block->axes) {
      if (!has_one_value(*block, axis)) AxisChecker(*block, axis).check(contents);
    }
  });
}

}  // namespace ingot::tir
