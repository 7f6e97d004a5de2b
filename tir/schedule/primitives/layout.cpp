// Primitives that change where the elements of a temporary lie.

#include <algorithm>

#include "tir/schedule/analysis/determination.h"
#include "tir/schedule/analysis/flow.h"
#include "tir/schedule/primitives/loop_editing.h"
#include "tir/schedule/primitives/placement.h"
#include "tir/schedule/schedule.h"
#include "tir/text/printer.h"
#include "tir/text/syntax.h"

namespace ingot::tir {
namespace {

Buffer temporary_called(const Function& function, const std::string& name) {
  for (const Buffer& buffer : function.temporaries) {
    if (buffer->name == name) return buffer;
  }
  throw Refusal{{},
                fmt::format("there is no temporary called {}", name),
                "the caller lays out a parameter; cache_read and cache_write make a temporary of it"};
}

/// The shape that holds all the values of a space, which must tell its points apart.
Shape shape_for(const Function& function, const Space& map) {
  Substitution zeros;
  for (const Sweep& index : map.loops) zeros[index.var] = 0;
  Shape shape;
  for (const Expr& position : map.values) {
    std::optional<Interval> range;
    if (is_formula_of_sizes(substitute(position, zeros), function))
      range = interval_of(position, map.loops, {});
    if (!range || !map.ranges().can_prove(position >= 0)) {
      throw Refusal{{},
                    fmt::format("the position {} is not known to be an index from zero", to_string(position)),
                    "build positions from the indices and sizes, with +, *, // and %"};
    }
    shape.push_back(simplify(maximum(range->max + 1, 0)));
  }
  const std::vector<Var> lost = undetermined_loops(map, 0);
  if (lost.empty()) return shape;
  throw Refusal{{},
                fmt::format("elements that differ in {} may get the same position", lost[0].name()),
                "use every index in full, such as both i // 4 and i % 4"};
}

}  // namespace

void Schedule::storage_align(const BlockRef& block, size_t dimension, int64_t factor, int64_t offset) {
  const Step step{"storage_align",
                  {block.name, std::to_string(dimension), std::to_string(factor), std::to_string(offset)}};
  apply(step, [&](Function& function, Step&) {
    const Stmt writer = find_block(function, block.name).back();
    const Buffer buffer = written_temporary(function, writer);
    if (buffer.rank() == 0 || dimension >= buffer.rank() - 1) {
      throw Refusal{writer, fmt::format("{} has no stride to pad in dimension {}", buffer->name, dimension),
                    "dimensions count from zero, and the stride of the last is always one"};
    }
    if (offset < 0 || offset >= factor || factor > kLargestFactor) {
      throw Refusal{writer, fmt::format("no stride leaves {} when divided by {}", offset, factor),
                    "the offset must be at least zero and less than the factor"};
    }
    check_calls_are_described(function, buffer);
    BufferInfo aligned = *buffer;
    std::erase_if(aligned.alignments, [&](const StrideAlignment& old) { return old.dimension == dimension; });
    aligned.alignments.push_back({dimension, factor, offset});
    replace_buffer(function, buffer, Buffer(std::move(aligned)));
  });
}

void Schedule::transform_layout(const std::string& buffer, const std::vector<Var>& indices,
                                const std::vector<Expr>& positions) {
  const Step step{
      "transform_layout",
      {spelled(buffer), to_string(std::vector<Expr>(indices.begin(), indices.end())), to_string(positions)}};
  apply(step, [&](Function& function, Step&) {
    const Buffer original = temporary_called(function, buffer);
    check_layout_is_free(function, original);
    const auto is_repeated = [&](const Var& index) {
      return std::ranges::count(indices, index.name(), &Var::name) > 1;
    };
    if (indices.size() != original.rank() || std::ranges::any_of(indices, is_repeated)) {
      throw Refusal{{},
                    fmt::format("{} has {} dimensions", buffer, original.rank()),
                    "give each dimension an index with a name of its own"};
    }
    Space map{.values = substitute(positions, samples_)};
    for (size_t i = 0; i < indices.size(); ++i) map.loops.push_back({indices[i], original->shape[i]});
    const Buffer moved(buffer, original->dtype, shape_for(function, map), original->scope);
    replace_buffer(function, original, moved, [&](const std::vector<Expr>& element) {
      Substitution point;
      for (size_t i = 0; i < indices.size(); ++i) point[indices[i]] = element[i];
      return substitute(map.values, point);
    });
  });
}

}  // namespace ingot::tir
