#include "graph/ops/movement.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "tir/arith/analyzer.h"
#include "tir/text/printer.h"

namespace ingot::graph {
namespace {

/// A kernel takes longer to compile than its number of operands would suggest.
constexpr size_t kMostJoined = 64;

void require_axis(size_t axis, size_t rank) {
  if (axis >= rank) throw Error("axis {} is out of range for a tensor of rank {}", axis, rank);
}

/// The position within [0, extent) that fills a cell of the padding.
Expr pad_source(PadMode mode, const Expr& position, const Expr& extent) {
  if (mode == PadMode::Edge) return tir::minimum(tir::maximum(position, 0), extent - 1);
  if (mode == PadMode::Wrap) return tir::floor_mod(position, extent);
  const Expr period = tir::maximum(extent * 2 - 2, 1);
  const Expr phase = tir::floor_mod(position, period);
  return tir::minimum(phase, period - phase);
}

/// The cells of an axis that negative pads leave. Only those are mirrored or repeated.
Slice::Range uncropped(const Expr& extent, const Expr& before, const Expr& after) {
  const Expr first = tir::simplify(tir::maximum(-before, 0));
  return {first, tir::simplify(extent - first - tir::maximum(-after, 0))};
}

}  // namespace

Permutation identity_permutation(size_t rank) {
  Permutation permutation(rank);
  std::iota(permutation.begin(), permutation.end(), 0);
  return permutation;
}

Permutation inverse(const Permutation& permutation) {
  Permutation result(permutation.size());
  for (size_t i = 0; i < permutation.size(); ++i) result[permutation[i]] = i;
  return result;
}

Permutation channels_last(size_t rank) {
  Permutation permutation = identity_permutation(rank);
  if (rank > 2) std::rotate(permutation.begin() + 1, permutation.begin() + 2, permutation.end());
  return permutation;
}

Indices reshape_indices(const Indices& indices, const Shape& from, const Shape& to) {
  // Dimensions that the shapes share at either end keep their indices, which spares the simplifier.
  size_t front = 0;
  size_t back = 0;
  const size_t shorter = std::min(from.size(), to.size());
  while (front < shorter && from[front] == to[front]) ++front;
  while (front + back < shorter && from[from.size() - 1 - back] == to[to.size() - 1 - back]) ++back;
  const auto middle = [&](const std::vector<Expr>& all) {
    return std::span(all).subspan(front, all.size() - front - back);
  };
  Indices result = tir::unflatten_index(tir::flatten_index(middle(indices), middle(from)), middle(to));
  result.insert(result.begin(), indices.begin(), indices.begin() + static_cast<ptrdiff_t>(front));
  result.insert(result.end(), indices.end() - static_cast<ptrdiff_t>(back), indices.end());
  return result;
}

void check_pad(const Expr& amount) {
  if (amount.is_integer() && (amount.integer() > tir::kLargestSize || amount.integer() < -tir::kLargestSize))
    throw Error("a pad of {} is too large: the limit is 2^48", amount.integer());
}

void Reshape::define(Definition& definition) const {
  const Buffer& input = definition.input(0);
  Shape extents;
  for (const Expr& extent : shape) {
    definition.require(extent >= 0, "the new shape has an extent of {}", {extent});
    extents.push_back(definition.size(extent));
  }
  const Expr before = tir::product(input->shape);
  const Expr after = tir::product(shape);
  definition.require(tir::equal(before, after), "a tensor of {} elements cannot take a shape of {}",
                     {before, after});
  definition.output(definition.compute("reshape", extents, [&](const Indices& at) {
    return input(reshape_indices(at, extents, input->shape));
  }));
}

std::string Transpose::attributes() const {
  return fmt::format("permutation=[{}]", fmt::join(permutation, ", "));
}

void Transpose::define(Definition& definition) const {
  const Buffer& input = definition.input(0);
  definition.output(
      definition.compute("transpose", permute(input->shape, permutation),
                         [&](const Indices& at) { return input(permute(at, inverse(permutation))); }));
}

std::string Slice::attributes() const {
  Shape starts;
  Shape steps;
  for (const Range& range : ranges) {
    starts.push_back(range.start);
    steps.push_back(range.step);
  }
  return fmt::format("starts={}, steps={}", tir::to_string(starts), tir::to_string(steps));
}

void Slice::define(Definition& definition) const {
  Shape shape;
  for (const Range& range : ranges) shape.push_back(range.extent);
  definition.output(definition.compute("slice", shape, [&](Indices at) {
    for (size_t i = 0; i < at.size(); ++i) at[i] = ranges[i].start + at[i] * ranges[i].step;
    return definition.input(0)(at);
  }));
}

std::string Concat::attributes() const { return fmt::format("axis={}", axis); }

void Concat::define(Definition& definition) const {
  const std::vector<Buffer>& inputs = definition.inputs();
  Shape shape = inputs.at(0)->shape;
  require_axis(axis, shape.size());
  std::vector<Expr> starts{0};
  for (const Buffer& input : inputs) {
    if (input.rank() != shape.size() || input->dtype != inputs[0]->dtype) {
      throw Error("{} and {} cannot be joined", to_string(TensorType{inputs[0]->dtype, shape}),
                  to_string(TensorType{input->dtype, input->shape}));
    }
    for (size_t i = 0; i < shape.size(); ++i) {
      if (i == axis) continue;
      definition.require(tir::equal(shape[i], input->shape[i]),
                         "the operands differ on axis {}, which is not the one joined: {} and {}",
                         {static_cast<int64_t>(i), shape[i], input->shape[i]});
    }
    starts.push_back(tir::simplify(starts.back() + input->shape[axis]));
  }
  shape[axis] = starts.back();
  definition.output(definition.compute("concat", shape, [&](const Indices& at) {
    // A binary search over the operands.
    const auto choose = [&](const auto& self, size_t begin, size_t end) -> Expr {
      const size_t middle = (begin + end) / 2;
      if (middle > begin)
        return tir::if_else(at[axis] < starts[middle], self(self, begin, middle), self(self, middle, end));
      Indices from = at;
      from[axis] = at[axis] - starts[begin];
      return inputs[begin](from);
    };
    return choose(choose, 0, inputs.size());
  }));
}

std::string Pad::attributes() const {
  constexpr const char* kModes[] = {"constant", "edge", "reflect", "wrap"};
  return fmt::format("before={}, after={}, mode={}", tir::to_string(before), tir::to_string(after),
                     kModes[static_cast<size_t>(mode)]);
}

void Pad::define(Definition& definition) const {
  const Buffer& input = definition.input(0);
  if (before.size() != input.rank() || after.size() != input.rank()) {
    throw Error("there are pads for {} dimensions, but the input has {}", before.size(), input.rank());
  }
  Shape shape;
  for (size_t i = 0; i < input.rank(); ++i) {
    check_pad(before[i]);
    check_pad(after[i]);
    shape.push_back(before[i] + input->shape[i] + after[i]);
    definition.require(shape[i] >= 0, "the pads leave an extent of {}", {shape[i]});
    if (mode == PadMode::Constant) continue;
    definition.require((uncropped(input->shape[i], before[i], after[i]).extent > 0) | tir::equal(shape[i], 0),
                       "an empty axis has nothing to pad with");
  }
  definition.output(definition.compute("pad", shape, [&](Indices at) {
    std::vector<Expr> inside;
    Expr in_row;
    Expr is_in_row;
    for (size_t i = 0; i < at.size(); ++i) {
      if (before[i].is_integer(0) && after[i].is_integer(0)) continue;
      at[i] = at[i] - before[i];
      if (i + 1 == at.size())
        std::tie(in_row, is_in_row) = std::pair(at[i], (at[i] >= 0) & (at[i] < input->shape[i]));
      if (mode != PadMode::Constant) {
        const Slice::Range kept = uncropped(input->shape[i], before[i], after[i]);
        at[i] = kept.start + pad_source(mode, at[i] - kept.start, kept.extent);
      }
      inside.push_back((at[i] >= 0) & (at[i] < input->shape[i]));
    }
    // A schedule can give the inside a loop of its own, which reads straight through.
    if (mode != PadMode::Constant)
      return is_in_row
                 ? tir::if_else(is_in_row, input(joined({at.begin(), at.end() - 1}, {in_row})), input(at))
                 : input(at);
    const Buffer& fill = definition.input(1);
    return tir::if_else(tir::all_of(inside), input(at), fill(Indices(fill.rank(), 0)));
  }));
}

std::string Gather::attributes() const { return fmt::format("axis={}", axis); }

void Gather::define(Definition& definition) const {
  const Buffer& table = definition.input(0);
  const Buffer& chosen = definition.input(1);
  require_axis(axis, table.rank());
  if (!runtime::is_integer(chosen->dtype))
    throw Error("the indices are {}, not integers", to_string(TensorType{chosen->dtype, chosen->shape}));
  const Expr extent = table->shape[axis];
  definition.require((extent > 0) | tir::equal(tir::product(chosen->shape), 0),
                     "an empty axis has no elements to gather");
  const auto at_axis = [this](auto& list) { return list.begin() + static_cast<ptrdiff_t>(axis); };
  Shape shape = table->shape;
  shape.insert(shape.erase(at_axis(shape)), chosen->shape.begin(), chosen->shape.end());
  definition.output(definition.compute("gather", shape, [&](Indices at) {
    const auto end = at_axis(at) + static_cast<ptrdiff_t>(chosen.rank());
    const Expr index = tir::cast(DType::I64, chosen({at_axis(at), end}));
    if (source == Source::Compiler) {
      at.insert(at.erase(at_axis(at), end), index);
      return table(at);
    }
    const std::string range =
        extent.is_integer() ? fmt::format(" for an axis of extent {}", extent.integer()) : "";
    at.insert(at.erase(at_axis(at), end), definition.checked(tir::select(index < 0, index + extent, index),
                                                             extent, "an index is out of range" + range));
    return table(at);
  }));
}

Value reshape(Builder& builder, const Value& input, const Shape& shape) {
  const Reshape op(tir::simplify(shape));
  if (op.shape == input.shape()) return input;
  if (const auto extents = static_shape(op.shape); extents && input->data) {
    define(op, {input});  // For its checks.
    return constant(input->data->reshaped(*extents));
  }
  const Node* producer = builder.producer(input);
  if (producer && producer->as<Reshape>()) return reshape(builder, Value(producer->inputs[0]), shape);
  return builder.emit(op, {input});
}

Value transpose(Builder& builder, const Value& input, const Permutation& permutation) {
  if (!std::ranges::is_permutation(permutation, identity_permutation(input.rank()))) {
    throw Error("[{}] is no permutation of the axes of {}", fmt::join(permutation, ", "),
                to_string(input.type()));
  }
  // `propagate_layouts` merges the others. This leaves no long chain between a weight and its use either.
  if (const Node* inner = builder.producer(input); inner && inner->as<Transpose>() && input->is_constant) {
    return transpose(builder, Value(inner->inputs[0]),
                     permute(inner->as<Transpose>()->permutation, permutation));
  }
  Permutation moved = permutation;
  std::erase_if(moved, [&](size_t axis) { return input.shape()[axis].is_integer(1); });
  if (std::ranges::is_sorted(moved)) return reshape(builder, input, permute(input.shape(), permutation));
  return builder.emit(Transpose(permutation), {input});
}

Value slice(Builder& builder, const Value& input, std::vector<Slice::Range> ranges) {
  if (ranges.size() != input.rank())
    throw Error("{} ranges cannot slice {}", ranges.size(), to_string(input.type()));
  bool is_whole = true;
  for (size_t i = 0; i < ranges.size(); ++i) {
    Slice::Range& range = ranges[i];
    range = {tir::simplify(range.start), tir::simplify(range.extent), tir::simplify(range.step)};
    is_whole &= range.start.is_integer(0) && range.step.is_integer(1) && range.extent == input.shape()[i];
  }
  return is_whole ? input : builder.emit(Slice(std::move(ranges)), {input});
}

Value slice(Builder& builder, const Value& input, size_t axis, const Slice::Range& range) {
  require_axis(axis, input.rank());
  std::vector<Slice::Range> ranges;
  for (const Expr& extent : input.shape()) ranges.push_back({0, extent});
  ranges[axis] = range;
  return slice(builder, input, std::move(ranges));
}

Value concat(Builder& builder, const std::vector<Value>& inputs, size_t axis) {
  if (inputs.empty()) throw Error("there is nothing to join");
  if (inputs.size() == 1) return inputs[0];
  if (inputs.size() <= kMostJoined) return builder.emit(Concat(axis), inputs);
  std::vector<Value> parts;
  for (size_t begin = 0; begin < inputs.size(); begin += kMostJoined) {
    const std::span run = std::span(inputs).subspan(begin, std::min(kMostJoined, inputs.size() - begin));
    parts.push_back(builder.with_short_extents(concat(builder, {run.begin(), run.end()}, axis)));
  }
  return concat(builder, parts, axis);
}

Value pad(Builder& builder, const Value& input, Shape before, Shape after, PadMode mode, const Value& fill) {
  before = tir::simplify(before);
  after = tir::simplify(after);
  if (before == Shape(input.rank(), 0) && after == before) return input;
  return builder.emit(Pad(std::move(before), std::move(after), mode),
                      {input, fill ? fill : scalar(input.dtype(), 0)});
}

Value gather(Builder& builder, const Value& input, const Value& indices, size_t axis) {
  return builder.emit(Gather(axis), {input, indices});
}

}  // namespace ingot::graph
