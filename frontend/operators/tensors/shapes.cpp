// Operators that read or change a shape, and leave the elements as they are.

#include <algorithm>

#include "frontend/control/branches.h"
#include "frontend/operators/common.h"
#include "tir/ir/traverse.h"

namespace ingot::frontend {
namespace {

Results convert_identity(const Call& call) { return call.datum(0); }

Results convert_shape(const Call& call) {
  const Shape& shape = call.input(0).shape();
  const auto rank = static_cast<int64_t>(shape.size());
  const auto position = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const Shape extents = part(shape, position(call.integer("start", 0)), position(call.integer("end", rank)));
  return call.builder.from_elements(DType::I64, {static_cast<int64_t>(extents.size())}, extents);
}

Results convert_size(const Call& call) {
  return call.builder.from_elements(DType::I64, {}, {volume(call.input(0).shape())});
}

/// Whether an entry of a new shape is a size that can be 0 only if the input is empty, and never -1.
/// Exporters mean such an entry as it stands, and taking it so keeps choices out of every later shape.
bool follows_input(const Expr& entry, const Shape& input) {
  if (entry.is_integer()) return false;
  if (std::ranges::count(input, entry) != 0) return true;
  if (!is_computed_size(entry) || !simplify(entry >= 0).is_integer(1)) return false;
  tir::Analyzer filled;
  for (const Expr& extent : input) {
    filled.bind(tir::Var("index"), extent);
    filled.assume(extent > 0);
  }
  // The prover does not factor an extent such as `batch * past + batch * length`.
  for (const tir::Var& size : tir::variables_of(entry)) {
    if (size.is_size() && simplify(tir::substitute(volume(input), {{size, 0}})).is_integer(0))
      filled.assume(size > 0);
  }
  return filled.can_prove(entry > 0);
}

Results convert_reshape(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = call.input(0);
  Shape shape = call.has("shape") ? call.integers("shape", 1) : call.integers_input(1);
  check_rank(shape.size());
  const bool allows_zero = call.flag("allowzero");
  std::vector<Expr> is_inferred;
  Expr inferred_count = 0;
  Expr known = 1;
  for (size_t i = 0; i < shape.size(); ++i) {
    const bool is_size = follows_input(shape[i], input.shape());
    if (!is_size && !allows_zero) {
      if (i >= input.rank())
        builder.require(not_equal(shape[i], 0), "a 0 in the shape has no dimension to copy");
      if (i < input.rank())
        shape[i] = builder.simplify(select(equal(shape[i], 0), input.shape()[i], shape[i]));
    }
    is_inferred.push_back(is_size ? tir::boolean(false) : builder.simplify(equal(shape[i], -1)));
    inferred_count = inferred_count + select(is_inferred[i], 1, 0);
    known = known * select(is_inferred[i], 1, shape[i]);
  }
  builder.require(inferred_count <= 1, "the shape has more than one -1");
  const Expr rest = floor_div(volume(input.shape()), simplify(known));
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = select(is_inferred[i], rest, shape[i]);
  return reshape(builder, input, settle(builder, shape));
}

Results convert_flatten(const Call& call) {
  const Value& input = call.input(0);
  const size_t axis = call.integer("axis", 1) == input.rank() ? input.rank() : call.axis(input.rank(), 1);
  return reshape(call.builder, input,
                 {volume(part(input.shape(), 0, axis)), volume(part(input.shape(), axis))});
}

/// A shape without its 1s, where `count` of its symbolic extents are 1.
Shape without_ones(Builder& builder, const Shape& shape, const std::vector<Expr>& is_one, int64_t count) {
  const auto is_open = [](const Expr& flag) { return !flag.is_integer(); };
  const int64_t open = std::ranges::count_if(is_one, is_open);
  Shape result(shape.size() - count);
  Expr gone = 0;
  int64_t open_before = 0;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const int64_t open_after = open - open_before - (is_open(is_one[axis]) ? 1 : 0);
    // An extent moves forward by as many places as there are 1s before it.
    for (int64_t shift = std::max<int64_t>(count - open_after, 0); shift <= std::min(count, open_before);
         ++shift) {
      Expr& extent = result[axis - shift];
      extent = extent ? select(~is_one[axis] & equal(gone, shift), shape[axis], extent) : shape[axis];
    }
    gone = gone + select(is_one[axis], 1, 0);
    open_before = open - open_after;
  }
  for (Expr& extent : result) {
    if (std::ranges::count(shape, extent) == 0) extent = builder.name_size(simplify(extent));
  }
  return result;
}

/// The result has a rank for each number of symbolic extents that may be 1.
Datum squeeze_all(Builder& builder, const Value& input) {
  Shape shape;
  std::vector<Expr> is_one;
  Expr ones = 0;
  Expr are_all = tir::boolean(true);
  Expr is_none = tir::boolean(true);
  int64_t open = 0;
  for (const Expr& extent : input.shape()) {
    const Expr flag = decide(builder, equal(extent, 1));
    if (flag.is_integer(1)) continue;
    shape.push_back(extent);
    is_one.push_back(flag);
    if (flag.is_integer()) continue;
    ++open;
    ones = ones + select(flag, 1, 0);
    are_all = are_all & flag;
    is_none = is_none & ~flag;
  }
  std::vector<ShapeCase> cases;
  for (int64_t count = 0; count <= open; ++count) {
    // The prover learns about each extent from the first two forms, and nothing from a sum.
    const Expr condition = count == 0 ? is_none : count == open ? are_all : equal(ones, count);
    cases.push_back({simplify(condition), without_ones(builder, shape, is_one, count)});
  }
  return shaped(builder, input, cases);
}

Results convert_squeeze(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = call.input(0);
  const std::vector<Expr> axes = call.integers("axes", 1);
  if (axes.empty()) return squeeze_all(builder, input);
  if (axes.size() > input.rank()) throw Error("there are more axes than dimensions");
  const std::vector<Expr> flags = axis_flags(builder, axes, input.rank());
  for (size_t i = 0; i < input.rank(); ++i) {
    builder.require(~flags[i] | equal(input.shape()[i], 1), "cannot squeeze a dimension of size {}",
                    {input.shape()[i]});
  }
  return reshape(builder, input, unflagged(builder, input.shape(), flags, input.rank() - axes.size()));
}

Results convert_unsqueeze(const Call& call) {
  const Value& input = call.input(0);
  const std::vector<Expr> axes = call.integers("axes", 1);
  const std::vector<Expr> is_new = axis_flags(call.builder, axes, input.rank() + axes.size());
  const std::vector<Expr> sources = unflagged_before(call.builder, is_new);
  Shape shape;
  for (size_t i = 0; i < is_new.size(); ++i)
    shape.push_back(input.rank() == 0 ? 1 : select(is_new[i], 1, pick(input.shape(), sources[i])));
  return reshape(call.builder, input, settle(call.builder, shape));
}

Results convert_expand(const Call& call) {
  Builder& builder = call.builder;
  const Shape shape =
      broadcast_shapes(builder, {call.input(0).shape(), settle(builder, call.integers_input(1))});
  return broadcast_to(builder, call.input(0), shape);
}

Results convert_transpose(const Call& call) {
  const Value& input = call.input(0);
  graph::Permutation permutation;
  for (const int64_t axis : call.integers("perm")) permutation.push_back(normalize_axis(axis, input.rank()));
  const graph::Permutation identity = graph::identity_permutation(input.rank());
  if (permutation.empty()) permutation.assign(identity.rbegin(), identity.rend());
  if (!std::ranges::is_permutation(permutation, identity)) throw Error("perm must name each axis once");
  return transpose(call.builder, input, permutation);
}

Results convert_depth_to_space(const Call& call) {
  const Value& input = call.input(0, 4, 4);
  const Shape& shape = input.shape();
  const Expr block = call.positive("blocksize");
  const Expr channels = floor_div(shape[1], block * block);
  const Shape result{shape[0], channels, shape[2] * block, shape[3] * block};
  if (call.choice("mode", {"DCR", "CRD"}) == "DCR") {
    return rearrange(call.builder, input, {shape[0], block, block, channels, shape[2], shape[3]},
                     {0, 3, 4, 1, 5, 2}, result);
  }
  return rearrange(call.builder, input, {shape[0], channels, block, block, shape[2], shape[3]},
                   {0, 1, 4, 2, 5, 3}, result);
}

Results convert_space_to_depth(const Call& call) {
  const Value& input = call.input(0, 4, 4);
  const Shape& shape = input.shape();
  const Expr block = call.positive("blocksize");
  const Expr height = floor_div(shape[2], block);
  const Expr width = floor_div(shape[3], block);
  const graph::Permutation order = call.choice("mode", {"DCR", "CRD"}) == "DCR"
                                       ? graph::Permutation{0, 3, 5, 1, 2, 4}
                                       : graph::Permutation{0, 1, 3, 5, 2, 4};
  return rearrange(call.builder, input, {shape[0], shape[1], height, block, width, block}, order,
                   {shape[0], shape[1] * block * block, height, width});
}

}  // namespace

OperatorTable shape_operators() {
  return {
      {"DepthToSpace", convert_depth_to_space},
      {"Expand", convert_expand},
      {"Flatten", convert_flatten},
      {"Identity", convert_identity},
      {"Reshape", convert_reshape},
      {"Shape", convert_shape},
      {"Size", convert_size},
      {"SpaceToDepth", convert_space_to_depth},
      {"Squeeze", convert_squeeze},
      {"Transpose", convert_transpose},
      {"Unsqueeze", convert_unsqueeze},
  };
}

}  // namespace ingot::frontend
