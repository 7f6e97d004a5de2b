#pragma once

// The operators as plain loops in double precision. They share no code with the compiler.

#include <cstdint>
#include <functional>
#include <vector>

namespace ingot::test::oracle {

/// Extents, or the indices of one element.
using Point = std::vector<int64_t>;
using Axes = std::vector<size_t>;

struct Array {
  /// An extent of one is repeated, and so are missing leading dimensions.
  double at(const Point& point) const;

  Point shape;
  std::vector<double> values;
};

Array generate(const Point& shape, const std::function<double(const Point&)>& element);
Array map(const Array& input, const std::function<double(double)>& function);
Array map(const Array& left, const Array& right, const std::function<double(double, double)>& function);

Array transpose(const Array& input, const Axes& order);
Array concat(const Array& first, const Array& second, size_t axis);
/// Replaces an axis with one of `extent` elements. `source` says where each comes from, or -1 for a zero.
Array pick(const Array& input, size_t axis, int64_t extent, const std::function<int64_t(int64_t)>& source);

/// The reduced axes stay, with extent one.
Array fold(const Array& input, const Axes& axes, double start,
           const std::function<double(double, double)>& combine);
Array mean(const Array& input, const Axes& axes);
Array softmax(const Array& input, size_t axis);
Array normalize(const Array& input, const Axes& axes, double epsilon, bool is_centred);
/// Both operands have a rank of two or more.
Array matmul(const Array& left, const Array& right);

struct Slide {
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
};
/// In the order of `graph::Pool::Kind`.
enum class Pooling : uint8_t { Max, Sum, Average, AverageWithPadding };

/// These two are channels-first.
Array conv(const Array& input, const Array& weight, const std::vector<Slide>& window, int64_t groups);
Array pool(const Array& input, Pooling kind, const std::vector<Slide>& window, bool round_up);

}  // namespace ingot::test::oracle
