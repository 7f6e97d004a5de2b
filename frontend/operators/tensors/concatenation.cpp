#include "frontend/operators/tensors/concatenation.h"

#include <algorithm>

#include "frontend/operators/common.h"

namespace ingot::frontend {
namespace {

/// Keeps the operands of the rank that is likeliest to hold elements. The others must be placeholders.
void drop_other_ranks(Builder& builder, std::vector<Value>& operands) {
  const auto has_first_rank = [&](const Value& operand) { return operand.rank() == operands[0].rank(); };
  if (std::ranges::all_of(operands, has_first_rank)) return;
  const Value model = std::ranges::max(operands, {}, [&](const Value& operand) {
    const Expr is_filled = builder.simplify(volume(operand.shape()) > 0);
    return std::tuple(is_filled.is_integer(1), !is_filled.is_integer(0), operand.rank());
  });
  const auto is_other = [&](const Value& operand) { return operand.rank() != model.rank(); };
  for (const Value& operand : operands) {
    if (operand.dtype() == model.dtype() && !is_other(operand)) continue;
    builder.require(equal(volume(operand.shape()), 0) & tir::boolean(operand.dtype() == model.dtype()),
                    fmt::format("{} and {} cannot be joined", to_string(operands[0].type()),
                                to_string((operand == operands[0] ? model : operand).type())));
  }
  std::erase_if(operands, is_other);
}

/// The result's extent on an axis other than the joined one: that of the first operand that adds something,
/// or else of the very first.
Expr common_extent(Builder& builder, const std::vector<Value>& operands, size_t joined, size_t axis) {
  const Expr& first = operands[0].shape()[axis];
  if (std::ranges::all_of(operands, [&](const Value& operand) { return operand.shape()[axis] == first; }))
    return first;
  // Any that is sure to add something will do, and leaves no choice in the formula.
  for (const Value& operand : operands) {
    if (builder.simplify(operand.shape()[joined] > 0).is_integer(1)) return operand.shape()[axis];
  }
  Expr extent = first;
  for (auto operand = operands.rbegin(); operand != operands.rend(); ++operand)
    extent = settle(builder, select(operand->shape()[joined] > 0, operand->shape()[axis], extent));
  return extent.is(Op::Select) ? builder.name_size(extent) : extent;
}

}  // namespace

Value concat_skipping_empty(Builder& builder, std::vector<Value> operands, int64_t axis) {
  drop_other_ranks(builder, operands);
  const size_t joined = normalize_axis(axis, operands[0].rank());
  Shape shape(operands[0].rank(), 1);
  for (size_t i = 0; i < shape.size(); ++i) {
    if (i != joined) shape[i] = common_extent(builder, operands, joined, i);
  }
  for (Value& operand : operands) {
    const Shape fitted = replaced(shape, joined, operand.shape()[joined]);
    if (fitted == operand.shape()) continue;
    const Expr adds_nothing =
        equal(fitted[joined], 0) | (equal(volume(shape), 0) & equal(volume(operand.shape()), 0));
    for (size_t i = 0; i < shape.size(); ++i) {
      builder.require(equal(fitted[i], operand.shape()[i]) | adds_nothing,
                      "the operands differ on axis {}, which is not the one joined: {} and {}",
                      {static_cast<int64_t>(i), fitted[i], operand.shape()[i]});
    }
    operand = reshape(builder, operand, fitted);
  }
  return concat(builder, operands, joined);
}

}  // namespace ingot::frontend
