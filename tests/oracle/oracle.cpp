#include "tests/oracle/oracle.h"

#include <Eigen/Core>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot::test::oracle {
namespace {

int64_t count_of(const Point& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

void for_each_point(const Point& shape, const std::function<void(const Point&)>& action) {
  Point point(shape.size(), 0);
  for (int64_t left = count_of(shape); left > 0; --left) {
    action(point);
    for (size_t i = shape.size(); i-- > 0 && ++point[i] == shape[i];) point[i] = 0;
  }
}

int64_t position_of(const Point& point, const Point& shape) {
  int64_t position = 0;
  for (size_t i = 0; i < shape.size(); ++i) {
    position = position * shape[i] + (shape[i] == 1 ? 0 : point[point.size() - shape.size() + i]);
  }
  return position;
}

Point broadcast(Point left, Point right) {
  if (left.size() < right.size()) std::swap(left, right);
  for (size_t i = 0; i < right.size(); ++i) {
    if (right[i] != 1) left[left.size() - right.size() + i] = right[i];
  }
  return left;
}

Point window_shape(Point shape, const std::vector<Slide>& window, bool round_up) {
  for (size_t i = 0; i < window.size(); ++i) {
    const auto& [kernel, stride, dilation, before, after] = window[i];
    int64_t& extent = shape[i + 2];
    const auto room = static_cast<double>(before + extent + after - (kernel - 1) * dilation - 1);
    const double steps = room / static_cast<double>(stride);
    int64_t count = static_cast<int64_t>(round_up ? std::ceil(steps) : std::floor(steps)) + 1;
    while (round_up && (count - 1) * stride >= before + extent) --count;
    extent = count;
  }
  return shape;
}

/// One cell of one window: where it lies in a channel of the input, or -1.
struct Cell {
  int64_t position = 0;
  bool is_within_padding = true;
};

std::vector<Cell> cells_of(const Point& point, const Point& input, const std::vector<Slide>& window) {
  std::vector<Cell> cells(1);
  for (size_t i = 0; i < window.size(); ++i) {
    const int64_t extent = input[i + 2];
    std::vector<Cell> longer;
    for (const Cell& cell : cells) {
      for (int64_t k = 0; k < window[i].kernel; ++k) {
        const int64_t index = point[i + 2] * window[i].stride + k * window[i].dilation - window[i].before;
        const bool is_inside = cell.position >= 0 && index >= 0 && index < extent;
        longer.push_back({is_inside ? cell.position * extent + index : -1,
                          cell.is_within_padding && index < extent + window[i].after});
      }
    }
    cells = std::move(longer);
  }
  return cells;
}

int64_t area_of(const Array& array) { return count_of({array.shape.begin() + 2, array.shape.end()}); }

}  // namespace

double Array::at(const Point& point) const { return values.at(position_of(point, shape)); }

Array generate(const Point& shape, const std::function<double(const Point&)>& element) {
  Array result{shape};
  for_each_point(shape, [&](const Point& point) { result.values.push_back(element(point)); });
  return result;
}

Array map(const Array& input, const std::function<double(double)>& function) {
  Array result = input;
  for (double& value : result.values) value = function(value);
  return result;
}

Array map(const Array& left, const Array& right, const std::function<double(double, double)>& function) {
  return generate(broadcast(left.shape, right.shape),
                  [&](const Point& point) { return function(left.at(point), right.at(point)); });
}

Array transpose(const Array& input, const Axes& order) {
  Point shape;
  for (const size_t axis : order) shape.push_back(input.shape[axis]);
  Point source(order.size());
  return generate(shape, [&](const Point& point) {
    for (size_t i = 0; i < order.size(); ++i) source[order[i]] = point[i];
    return input.at(source);
  });
}

Array concat(const Array& first, const Array& second, size_t axis) {
  Point shape = first.shape;
  shape[axis] += second.shape[axis];
  return generate(shape, [&](Point point) {
    if (point[axis] < first.shape[axis]) return first.at(point);
    point[axis] -= first.shape[axis];
    return second.at(point);
  });
}

Array pick(const Array& input, size_t axis, int64_t extent, const std::function<int64_t(int64_t)>& source) {
  Point shape = input.shape;
  shape[axis] = extent;
  return generate(shape, [&](Point point) {
    point[axis] = source(point[axis]);
    return point[axis] < 0 ? 0 : input.at(point);
  });
}

Array fold(const Array& input, const Axes& axes, double start,
           const std::function<double(double, double)>& combine) {
  Array result{input.shape};
  for (const size_t axis : axes) result.shape[axis] = 1;
  result.values.assign(count_of(result.shape), start);
  for_each_point(input.shape, [&](const Point& point) {
    double& total = result.values[position_of(point, result.shape)];
    total = combine(total, input.at(point));
  });
  return result;
}

Array mean(const Array& input, const Axes& axes) {
  double count = 1;
  for (const size_t axis : axes) count *= static_cast<double>(input.shape[axis]);
  return map(fold(input, axes, 0, std::plus()), [&](double sum) { return sum / count; });
}

Array softmax(const Array& input, size_t axis) {
  const Array peak = fold(input, {axis}, -HUGE_VAL, [](double a, double b) { return std::max(a, b); });
  const Array weights = map(input, peak, [](double x, double most) { return std::exp(x - most); });
  return map(weights, fold(weights, {axis}, 0, std::plus()), std::divides());
}

Array normalize(const Array& input, const Axes& axes, double epsilon, bool is_centred) {
  const Array centred = is_centred ? map(input, mean(input, axes), std::minus()) : input;
  return map(centred, mean(map(centred, centred, std::multiplies()), axes),
             [&](double x, double variance) { return x / std::sqrt(variance + epsilon); });
}

Array matmul(const Array& left, const Array& right) {
  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const auto batch_of = [](const Array& array) { return Point(array.shape.begin(), array.shape.end() - 2); };
  const auto matrix_at = [&](const Array& array, const Point& point) {
    const int64_t rows = array.shape.end()[-2];
    const int64_t columns = array.shape.back();
    return Eigen::Map<const Matrix>(
        array.values.data() + position_of(point, batch_of(array)) * rows * columns, rows, columns);
  };
  Array result{broadcast(batch_of(left), batch_of(right))};
  for_each_point(result.shape, [&](const Point& point) {
    const Matrix product = matrix_at(left, point).lazyProduct(matrix_at(right, point));
    result.values.insert(result.values.end(), product.data(), product.data() + product.size());
  });
  result.shape.insert(result.shape.end(), {left.shape.end()[-2], right.shape.back()});
  return result;
}

Array conv(const Array& input, const Array& weight, const std::vector<Slide>& window, int64_t groups) {
  Point shape = window_shape(input.shape, window, false);
  shape[1] = weight.shape[0];
  const int64_t depth = weight.shape[1];
  const int64_t area = area_of(input);
  return generate(shape, [&](const Point& point) {
    const std::vector<Cell> cells = cells_of(point, input.shape, window);
    const int64_t first_channel = point[0] * input.shape[1] + point[1] / (shape[1] / groups) * depth;
    const double* factor = weight.values.data() + point[1] * depth * std::ssize(cells);
    double sum = 0;
    for (int64_t channel = first_channel; channel < first_channel + depth; ++channel) {
      for (const Cell& cell : cells) {
        if (cell.position >= 0) sum += input.values[channel * area + cell.position] * *factor;
        ++factor;
      }
    }
    return sum;
  });
}

Array pool(const Array& input, Pooling kind, const std::vector<Slide>& window, bool round_up) {
  return generate(window_shape(input.shape, window, round_up), [&](const Point& point) {
    double total = kind == Pooling::Max ? -HUGE_VAL : 0;
    double count = 0;
    for (const Cell& cell : cells_of(point, input.shape, window)) {
      count += (kind == Pooling::AverageWithPadding ? cell.is_within_padding : cell.position >= 0) ? 1 : 0;
      if (cell.position < 0) continue;
      const double value =
          input.values[(point[0] * input.shape[1] + point[1]) * area_of(input) + cell.position];
      total = kind == Pooling::Max ? std::max(total, value) : total + value;
    }
    return kind == Pooling::Max || kind == Pooling::Sum ? total : total / count;
  });
}

}  // namespace ingot::test::oracle
