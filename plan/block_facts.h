#pragma once

#include <optional>

#include "plan/vocabulary.h"

// What rules ask about one block.

namespace ingot::plan {

/// The buffer that a block writes.
Buffer output_of(const Block& block);
size_t spatial_rank(const Block& block);
/// How far the access moves in memory when an axis of the block goes up by one, if that is always the same.
std::optional<Expr> stride_of(const Access& access, const Block& block, size_t axis);
/// Whether every access stays put or moves to the next element when the axis goes up by one.
bool is_contiguous_along(const Block& block, size_t axis);
/// Whether the axes in [begin, end) could be one, with every access still stepping evenly.
bool are_collapsible(const Block& block, size_t begin, size_t end);
/// Whether `reader` reads the buffer only at its own first `count` axes, followed by anything.
bool reads_at_own_axes(const Block& reader, const Buffer& buffer, size_t count);
/// The loads whose indices use an axis, but for those of what the block writes.
std::vector<Access> loads_along(const Block& block, const Var& axis);
/// Whether it is a function such as exp, which takes a dozen instructions or more.
bool is_dear(const Expr& operation);
/// Roughly how many instructions an instance takes.
double work_of(const Block& block);

}  // namespace ingot::plan
