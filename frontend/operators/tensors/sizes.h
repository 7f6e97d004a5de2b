#pragma once

// Sizes and axes. Most arrive as tensors, and so may only be known at run time.

#include <optional>
#include <string_view>
#include <vector>

#include "frontend/datum.h"

namespace ingot::frontend {

/// Whether it is plain arithmetic on symbolic sizes, rather than a constant, a choice or data.
bool is_computed_size(const Expr& value);
/// Brings a position to where it is still past any tensor, but arithmetic on it cannot overflow. Exporters
/// write "to the end" as the largest integer.
Expr tamed(const Expr& position);
/// Simplifies an extent, and requires it not to be negative. One that depends on data or floats, or has a
/// long formula, becomes a new size, which keeps the formulas of later shapes short.
Expr settle(Builder& builder, const Expr& formula);
/// The same for all of a tensor's extents.
Shape settle(Builder& builder, Shape extents);
/// For each dimension, whether it is among `axes`. These must be distinct and in range.
std::vector<Expr> axis_flags(Builder& builder, const std::vector<Expr>& axes, size_t rank);
/// `defaults`, with `values[i]` in place of the item at `axes[i]`.
std::vector<Expr> on_axes(const std::vector<Expr>& axes, const std::vector<Expr>& values,
                          std::vector<Expr> defaults);
/// For each flag, how many of those before it are false.
std::vector<Expr> unflagged_before(Builder& builder, const std::vector<Expr>& flags);
/// The `count` extents whose flag is false.
Shape unflagged(Builder& builder, const Shape& shape, const std::vector<Expr>& flags, size_t count);
/// A shape as three extents: all before an axis, the axis, and all after it.
Shape around_axis(Builder& builder, const Shape& shape, const Expr& axis);
/// The elements of a small tensor of any type, as f64 expressions.
std::vector<Expr> numbers_of(Builder& builder, const Value& value);
Expr number_of(Builder& builder, const Value& value);
/// The value of a constant that has one element.
std::optional<double> constant_number(const Value& value);
/// An extent that `what` must have at compile time.
int64_t static_extent(const Expr& extent, std::string_view what);
/// Requires elements in a tensor that indices from data point into, unless nothing is read or written. An
/// index that is out of range is replaced by zero while the kernel finishes, so that one must be in range.
void require_indexable(Builder& builder, const Shape& tensor, const Shape& accesses);
/// Requires a shape of `what`.
void require_shape(Builder& builder, const Value& value, const Shape& shape, std::string_view what);

}  // namespace ingot::frontend
