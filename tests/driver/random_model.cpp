#include "tests/driver/random_model.h"

#include <cmath>
#include <numeric>

#include "graph/ops/matmul.h"
#include "tir/arith/analyzer.h"

namespace ingot::test {
namespace {

using graph::joined;
using oracle::Slide;
using tir::Op;
using Kind = graph::Reduce::Kind;

template <typename T>
auto position(std::vector<T>& items, size_t index) {
  return items.begin() + static_cast<ptrdiff_t>(index);
}

Shape with_extent(Shape shape, size_t axis, const Expr& extent) {
  shape[axis] = extent;
  return shape;
}

/// Whether an input may have it.
bool is_plain(const Expr& extent) { return extent.operands().empty(); }

/// Keeps a sum of so many products of order one.
double scale_for(int64_t terms) { return 1 / std::sqrt(static_cast<double>(std::max<int64_t>(terms, 1))); }

}  // namespace

// Shapes.

int64_t RandomModel::number(int least, int most) {
  const int favourite = dice_.pick<int>({1, 2, 3, 4, 7, 8, 15, 16, 17, 24, 32, 33, 48, 64, 65, 96, 128});
  return favourite >= least && favourite <= most && !dice_.one_in(3) ? favourite : dice_.between(least, most);
}

Expr RandomModel::extent(int least, int most) {
  const int positive = std::max(least, 1);
  if (!is_symbolic_ || dice_.one_in(2)) return dice_.one_in(60) ? least : number(positive, most);
  return twin.size({number(positive, most), dice_.between((positive + most) / 2, most),
                    dice_.one_in(2) ? least : most, positive});
}

Shape RandomModel::random_shape(int least_rank) {
  Shape shape(dice_.between(least_rank, 4));
  const int most = std::array{0, 600, 100, 24, 10}[shape.size()];
  for (Expr& each : shape) each = extent(0, &each == &shape.back() ? most * 2 : most);
  return shape;
}

graph::Permutation RandomModel::permutation(size_t rank) {
  graph::Permutation order = graph::identity_permutation(rank);
  dice_.shuffle(order);
  return order;
}

std::vector<Slide> RandomModel::random_window(size_t rank, bool is_pool) {
  std::vector<Slide> window(rank);
  for (Slide& slide : window) {
    slide.kernel = rank == 3 ? dice_.between(1, 3) : dice_.pick<int>({1, 1, 2, 3, 3, 3, 4, 5, 7, 9});
    slide.stride = dice_.pick<int>({1, 1, 1, 2, 2, 3});
    slide.dilation = dice_.pick<int>({1, 1, 1, 1, 2, 3});
    const int most = static_cast<int>(slide.kernel) - (is_pool ? 1 : 0);
    slide.before = dice_.one_in(2) ? slide.kernel / 2 : dice_.between(0, most);
    slide.after = dice_.one_in(3) ? dice_.between(0, most) : slide.before;
  }
  if (dice_.one_in(2)) window.assign(rank, Slide(window[0]));
  if (dice_.one_in(4)) {
    for (Slide& slide : window) slide.before = slide.after = 0;
  }
  return window;
}

Shape RandomModel::image_for(const std::vector<Slide>& window, int64_t channels) {
  Shape shape{extent(0, 2), channels};
  for (const auto& [kernel, stride, dilation, before, after] : window) {
    const int least = static_cast<int>(std::max(dilation, (kernel - 1) * dilation + 1 - before - after));
    shape.push_back(extent(least, least + std::array{0, 70, 18, 5}[window.size()]));
  }
  return shape;
}

// Maps.

Value RandomModel::operand(const Shape& shape, int depth) {
  if (depth == 0 || shape.empty()) return twin.input(shape);
  const size_t axis = axis_of(shape);
  const int64_t length = shape[axis].is_integer() ? shape[axis].integer() : -1;
  switch (dice_.between(0, length < 0 ? 5 : 9)) {
    case 0:
    case 1: return arithmetic(operand(shape, depth - 1));
    case 2: {
      const graph::Permutation order = permutation(shape.size());
      return twin.transpose(operand(graph::permute(shape, order), depth - 1), graph::inverse(order));
    }
    case 6: {
      const int64_t start = dice_.between(0, 3);
      const int64_t step = dice_.between(1, 2);
      return twin.slice(operand(with_extent(shape, axis, start + length * step), depth - 1), axis,
                        {start, length, step});
    }
    case 7: {
      const int64_t cut = dice_.between(0, static_cast<int>(length));
      const Value first = operand(with_extent(shape, axis, cut), depth - 1);
      return twin.concat(first, operand(with_extent(shape, axis, length - cut), depth - 1), axis);
    }
    case 8: {
      const int64_t factor = std::gcd(length, dice_.pick<int64_t>({2, 6, 8}));
      Shape split = with_extent(shape, axis, length / factor);
      split.insert(position(split, axis), factor);
      return twin.reshape(operand(split, depth - 1), shape);
    }
    default: return twin.input(shape);
  }
}

Value RandomModel::weight_or_operand(const Shape& shape, double scale) {
  const auto extents = graph::static_shape(shape);
  return extents && !dice_.one_in(4) ? twin.weight(*extents, scale) : operand(shape, 1);
}

Value RandomModel::companion(const Shape& shape) {
  if (dice_.one_in(3)) {
    std::vector<Value> residuals = twin.values();
    std::erase_if(residuals, [&](const Value& value) { return value.shape() != shape; });
    if (!residuals.empty()) return dice_.pick(residuals);
  }
  Shape own = shape;
  const bool is_whole = dice_.one_in(3);
  for (Expr& each : own) {
    if (!is_plain(each) || (!is_whole && dice_.one_in(2))) each = 1;
  }
  while (!own.empty() && own[0].is_integer(1) && dice_.one_in(2)) own.erase(own.begin());
  return weight_or_operand(own, 1);
}

Value RandomModel::arithmetic(const Value& value) {
  if (dice_.one_in(3)) return twin.curve(static_cast<Curve>(dice_.between(0, 5)), value);
  const Op op = dice_.pick<Op>({Op::Add, Op::Add, Op::Sub, Op::Mul, Op::Mul, Op::Min, Op::Max});
  const Value other = companion(value.shape());
  return dice_.one_in(2) ? twin.apply(op, value, other) : twin.apply(op, other, value);
}

Value RandomModel::reshaped(const Value& value) {
  Shape shape = value.shape();
  const size_t axis = axis_of(shape);
  if (axis + 1 < shape.size() && (shape.size() > 4 || dice_.one_in(2))) {
    shape[axis] = shape[axis] * shape[axis + 1];
    shape.erase(position(shape, axis + 1));
  } else if (shape[axis].is_integer() && !dice_.one_in(4)) {
    const int64_t factor = std::gcd(shape[axis].integer(), dice_.pick<int64_t>({2, 4, 6, 15}));
    shape[axis] = shape[axis].integer() / factor;
    shape.insert(position(shape, axis + dice_.between(0, 1)), factor);
  } else {
    dice_.shuffle(shape);
  }
  return twin.reshape(value, shape);
}

Value RandomModel::resized(const Value& value) {
  const size_t axis = axis_of(value.shape());
  const Expr length = value.shape()[axis];
  const int least = static_cast<int>(twin.range_of(length).first);
  switch (dice_.between(0, least == 0 ? 3 : 5)) {
    case 0: {
      const int64_t step = dice_.between(1, 3);
      const int start = dice_.between(0, std::min(least, 3));
      return twin.slice(value, axis, {start, tir::ceil_div(length - start, step), step});
    }
    case 1: return twin.slice(value, axis, {length - 1, length, -1});
    case 2: {
      const Shape shape = with_extent(value.shape(), axis, number(1, 17));
      const Value other = std::ranges::all_of(shape, is_plain) ? operand(shape, 1) : arithmetic(value);
      return dice_.one_in(2) ? twin.concat(value, other, axis) : twin.concat(other, value, axis);
    }
    case 3:
    case 4: {
      const auto mode = static_cast<graph::PadMode>(least == 0 ? 0 : dice_.between(0, 3));
      const int before = dice_.between(least > 1 ? -1 : 0, 3);
      return twin.pad(value, axis, before, dice_.between(0, 3), mode);
    }
    default: {
      std::vector<int64_t> indices(number(1, 9));
      for (int64_t& index : indices) index = dice_.between(-least, least - 1);
      return twin.gather(value, axis, indices);
    }
  }
}

Value RandomModel::mapped(const Value& value) {
  switch (dice_.between(0, 6)) {
    case 0: return twin.transpose(value, permutation(value.rank()));
    case 1: return reshaped(value);
    case 2: return resized(value);
    default: return arithmetic(value);
  }
}

void RandomModel::finish(Value value, int most) {
  for (int left = dice_.between(0, most); left > 0; --left) value = mapped(value);
  twin.output(value);
}

// Operators.

Value RandomModel::reduced(const Value& value) {
  oracle::Axes axes = permutation(value.rank());
  axes.resize(axis_of(value.shape()) + 1);
  // An empty mean or extreme is NaN or infinite, and a rewrite need not keep what follows from that.
  const bool may_be_empty =
      std::ranges::any_of(axes, [&](size_t axis) { return twin.range_of(value.shape()[axis]).first == 0; });
  const Kind kind = may_be_empty ? Kind::Sum : static_cast<Kind>(dice_.between(0, 4));
  const Value result =
      twin.reduce(kind == Kind::Product ? twin.curve(Curve::Tanh, value) : value, kind, axes);
  const int64_t terms = twin.range_of(tir::product(graph::permute(value.shape(), axes))).second;
  return kind == Kind::Sum ? twin.apply(Op::Mul, result, twin.scalar(scale_for(terms))) : result;
}

Value RandomModel::normalized(const Value& value) {
  constexpr double kEpsilon = 0.125;
  const size_t axis = dice_.one_in(3) ? axis_of(value.shape()) : value.rank() - 1;
  const bool is_centred = dice_.one_in(2);
  switch (dice_.between(0, 2)) {
    case 0: return twin.softmax(value, axis, dice_.one_in(3));
    case 1: return twin.normalize(value, axis, kEpsilon, is_centred);
    default: break;
  }
  const Value centred =
      is_centred ? twin.apply(Op::Sub, value, twin.reduce(value, Kind::Mean, {axis})) : value;
  const Value variance = twin.reduce(twin.apply(Op::Mul, centred, centred), Kind::Mean, {axis});
  return twin.apply(Op::Div, centred,
                    twin.apply(Op::Sqrt, twin.apply(Op::Add, variance, twin.scalar(kEpsilon))));
}

Value RandomModel::projected(const Value& value, int64_t columns) {
  const Expr depth = value.shape().back();
  const Value product =
      twin.matmul(value, weight_or_operand({depth, columns}, scale_for(twin.range_of(depth).second)));
  return dice_.one_in(4) ? product : twin.apply(Op::Add, product, twin.weight({columns}));
}

Value RandomModel::convolved(const Value& value, int64_t outputs, const std::vector<Slide>& window,
                             int64_t groups) {
  oracle::Point shape{outputs, value.shape()[1].integer() / groups};
  int64_t terms = shape[1];
  for (const Slide& slide : window) terms *= shape.emplace_back(slide.kernel);
  const Value weight =
      dice_.one_in(12) ? twin.input(graph::to_shape(shape)) : twin.weight(shape, scale_for(terms));
  const Value result = twin.conv(value, weight, window, groups);
  return dice_.one_in(2) ? result : batch_norm(result);
}

Value RandomModel::batch_norm(const Value& value) {
  oracle::Point shape(value.rank() - 1, 1);
  shape[0] = value.shape()[1].integer();
  Value result = value;
  for (const Op op : {Op::Add, Op::Mul, Op::Add}) result = twin.apply(op, result, twin.weight(shape));
  return result;
}

// Families.

void RandomModel::matmul() {
  // A long depth times many columns outgrows the cache, which changes the order of the tiles.
  const bool is_large = dice_.one_in(6);
  const Expr rows = dice_.one_in(4) ? extent(0, 3) : extent(0, is_large ? 40 : 70);
  const Expr depth = is_large ? extent(600, 1100) : extent(0, 80);
  const Expr columns = is_large ? extent(300, 520) : extent(0, 100);
  Shape left;
  Shape right;
  for (int i = dice_.between(0, is_large ? 1 : 2); i > 0; --i) {
    const Expr batch = extent(0, is_large ? 2 : 4);
    left.push_back(dice_.one_in(5) ? 1 : batch);
    right.push_back(dice_.one_in(5) ? 1 : batch);
  }
  if (dice_.one_in(2)) (dice_.one_in(5) ? left : right).clear();
  const Value first = dice_.one_in(10) ? weight_or_operand(joined(left, {rows, depth}), 1)
                                       : operand(joined(left, {rows, depth}));
  finish(twin.matmul(
      first, weight_or_operand(joined(right, {depth, columns}), scale_for(twin.range_of(depth).second))));
}

void RandomModel::conv() {
  const std::vector<Slide> window = random_window(dice_.pick<int>({1, 2, 2, 2, 3}), false);
  const int64_t groups = dice_.pick<int>({1, 1, 1, 2, 3});
  const int64_t inputs = dice_.one_in(2) ? dice_.between(1, 4) : number(1, 24);
  Value image = operand(image_for(window, groups * inputs));
  if (dice_.one_in(5)) image = twin.pad(image, 2, 1, dice_.between(0, 2), graph::PadMode::Constant);
  finish(convolved(image, groups * number(1, groups == 1 ? 70 : 17), window, groups));
}

void RandomModel::depthwise_conv() {
  const std::vector<Slide> window = random_window(dice_.pick<int>({1, 2, 2, 2, 3}), false);
  const int64_t channels = number(2, 50);
  const Value image = operand(image_for(window, channels));
  finish(convolved(image, channels * dice_.pick<int>({1, 1, 1, 1, 2}), window, channels));
}

void RandomModel::wide_conv() {
  std::vector<Slide> window(2, {3, 1, 1, 1, 1});
  for (Slide& slide : window) {
    if (dice_.one_in(4)) slide = {3, 1, 1, dice_.between(0, 2), dice_.between(0, 2)};
  }
  const int most = dice_.pick<int>({8, 15, 30});
  const Value image =
      operand({extent(0, 2), number(24, most < 30 ? 130 : 64), extent(3, most), extent(3, most)}, 1);
  finish(convolved(image, number(24, most < 30 ? 130 : 64), window, 1));
}

void RandomModel::pool() {
  const std::vector<Slide> window = random_window(dice_.pick<int>({1, 2, 2, 2, 3}), true);
  const Value image = operand(image_for(window, number(1, 50)));
  const auto kind = static_cast<oracle::Pooling>(dice_.between(0, 3));
  finish(twin.pool(image, kind, window, dice_.one_in(3)));
}

void RandomModel::reduction() { finish(reduced(operand(random_shape(1)))); }
void RandomModel::normalization() { finish(normalized(operand(random_shape(1)))); }
void RandomModel::chain() { finish(mapped(operand(random_shape(1), 3)), 5); }

void RandomModel::attention() {
  const Expr batch = extent(0, 3);
  const Expr queries = extent(0, dice_.one_in(4) ? 140 : 40);
  const Expr keys = dice_.one_in(3) ? extent(0, dice_.one_in(3) ? 300 : 40) : queries;
  const int64_t heads = dice_.between(1, 4);
  const int64_t head_size = number(1, 70);
  const int64_t value_size = dice_.one_in(4) ? number(1, 70) : head_size;
  const bool is_projected = dice_.one_in(2);
  const Value tokens = is_projected ? twin.input({batch, queries, number(1, 48)}) : Value();
  const Value memory = is_projected && keys != queries ? twin.input({batch, keys, 20}) : tokens;
  const int64_t key_heads = dice_.one_in(6) ? 1 : heads;
  const auto split_heads = [&](const Value& source, const Shape& shape, const graph::Permutation& order) {
    if (!is_projected) return operand(graph::permute(shape, order), 1);
    return twin.transpose(twin.reshape(projected(source, shape[2].integer() * shape[3].integer()), shape),
                          order);
  };
  Value query = split_heads(tokens, {batch, queries, heads, head_size}, {0, 2, 1, 3});
  const Value key = split_heads(memory, {batch, keys, key_heads, head_size}, {0, 2, 3, 1});
  const Value value = split_heads(memory, {batch, keys, key_heads, value_size}, {0, 2, 1, 3});

  const bool scales_query = dice_.one_in(2);
  if (scales_query) query = twin.apply(Op::Mul, query, twin.scalar(scale_for(head_size)));
  Value scores = twin.matmul(query, key);
  if (!scales_query) scores = twin.apply(Op::Div, scores, twin.scalar(1 / scale_for(head_size)));
  const auto mask_shape =
      dice_.pick<Shape>({{batch, 1, 1, keys}, {queries, keys}, {batch, heads, queries, keys}});
  switch (dice_.between(0, 4)) {
    case 0: scores = twin.apply(Op::Add, scores, twin.input(mask_shape)); break;
    // A row that is masked throughout gives NaN.
    case 1: scores = twin.masked(scores, twin.input(mask_shape), -HUGE_VAL); break;
    case 2: scores = twin.masked(arithmetic(scores), twin.input(mask_shape), -1e4); break;
    default: break;
  }
  const Value weights = twin.softmax(scores, dice_.one_in(12) ? 2 : 3);
  if (dice_.one_in(12)) twin.output(weights);
  const Value mixed = twin.matmul(weights, value);
  if (dice_.one_in(3)) return finish(mixed);
  finish(twin.reshape(twin.transpose(mixed, {0, 2, 1, 3}), {batch, queries, heads * value_size}), 1);
}

void RandomModel::tangle() {
  constexpr int64_t kMostElements = 20000;
  std::vector<Value> made{operand(random_shape(2), 1)};
  for (int left = dice_.between(3, 9); left > 0; --left) {
    const Value value = dice_.one_in(3) ? dice_.pick(made) : made.back();
    const bool is_small = twin.range_of(tir::product(value.shape())).second < kMostElements;
    const int choice = dice_.between(0, 7);
    if (choice == 0 && is_small && value.rank() >= 2 && is_plain(value.shape().back())) {
      made.push_back(projected(value, number(1, 24)));
    } else if (choice == 1) {
      made.push_back(dice_.one_in(2) ? reduced(value) : twin.apply(Op::Sub, value, reduced(value)));
    } else {
      made.push_back(choice == 2 ? normalized(value) : mapped(value));
    }
  }
  twin.output(made.back());
  while (dice_.one_in(2)) twin.output(dice_.pick(made));
}

void RandomModel::vision() {
  Value value = twin.input({extent(0, 2), number(1, 20), extent(1, 14), extent(1, 14)});
  const auto same_size = [](int64_t kernel, int64_t stride = 1) {
    return std::vector<Slide>(2, {kernel, stride, 1, kernel / 2, kernel / 2});
  };
  const auto layer = [&](const Value& input, int64_t outputs, int64_t kernel, int64_t groups = 1) {
    return twin.curve(static_cast<Curve>(dice_.between(0, 5)),
                      convolved(input, outputs, same_size(kernel), groups));
  };
  for (int left = dice_.between(2, 3); left > 0; --left) {
    const int64_t channels = value.shape()[1].integer();
    const int64_t width = number(2, 40);
    switch (dice_.between(0, 5)) {
      case 0: value = twin.apply(Op::Add, layer(value, channels, 3), value); break;
      case 1: value = twin.concat(value, layer(batch_norm(value), width, 1), 1); break;
      case 2: {
        const Value branch = layer(value, width, 3);
        value = twin.concat(branch, layer(value, number(1, 20), 1), 1);
        break;
      }
      case 3: value = layer(layer(layer(value, width, 1), width, 3, width), channels, 1); break;
      case 4:
        value = twin.apply(Op::Mul, value, layer(twin.reduce(value, Kind::Mean, {2, 3}), channels, 1));
        break;
      default: value = twin.pool(value, static_cast<oracle::Pooling>(dice_.between(0, 3)), same_size(3, 2));
    }
    if (dice_.one_in(6)) twin.output(value);
  }
  finish(value, 1);
}

}  // namespace ingot::test
