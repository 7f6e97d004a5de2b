#include "driver/check/difference.h"

#include <cmath>
#include <limits>

#include "graph/ir/operator.h"

namespace ingot::driver {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Masks use the largest numbers of their type for infinity. They would hide every other error.
double typical_size(const Tensor& tensor) {
  const double largest = tensor.dtype() == DType::F16 ? 6e4 : 1e30;
  double sum = 0;
  double count = 0;
  for (int64_t i = 0, size = tensor.size(); i < size; ++i) {
    const double value = tensor.number_at(i);
    if (!(std::abs(value) < largest)) continue;
    sum += value * value;
    ++count;
  }
  return count > 0 ? std::sqrt(sum / count) : 0;
}

double error_of(double actual, double expected, double typical) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  if (!std::isfinite(actual) || !std::isfinite(expected)) return kInfinity;
  // Where all are expected to be zero, there is no scale but one.
  const double scale = std::abs(expected) + typical;
  return std::abs(actual - expected) / (scale > 0 ? scale : 1);
}

std::vector<int64_t> index_of(int64_t position, const std::vector<int64_t>& shape) {
  std::vector<int64_t> index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) index[axis] = position % shape[axis];
  return index;
}

/// Strings are equal or not. The first that differs counts as the worst.
void compare_strings(const Tensor& actual, const Tensor& expected, Difference& difference) {
  for (int64_t i = 0, size = actual.size(); i < size; ++i) {
    if (actual.string_at(i) == expected.string_at(i) || difference.count++ > 0) continue;
    difference.error = kInfinity;
    difference.index = index_of(i, actual.shape());
    difference.strings = {std::string(actual.string_at(i)), std::string(expected.string_at(i))};
  }
}

}  // namespace

double default_tolerance(DType dtype) {
  switch (dtype) {
    case DType::F64: return 1e-9;
    case DType::F32: return 1e-3;
    case DType::F16: return 3e-2;
    case DType::BF16: return 2e-1;
    default: return 0;
  }
}

Difference find_difference(const Tensor& actual, const Tensor& expected, double tolerance) {
  Difference difference{.actual_type = actual.type_name(), .expected_type = expected.type_name()};
  // Between nodes, a 16-bit float may be held as f32.
  const bool is_held_wide = graph::accumulator_of(actual.dtype()) == expected.dtype() ||
                            graph::accumulator_of(expected.dtype()) == actual.dtype();
  if (actual.shape() != expected.shape() || (actual.dtype() != expected.dtype() && !is_held_wide)) {
    difference.error = kInfinity;
    difference.count = std::max<int64_t>(actual.size(), 1);
    return difference;
  }
  if (actual.dtype() == DType::String) {
    compare_strings(actual, expected, difference);
    return difference;
  }
  const double typical = typical_size(expected);
  const bool is_wide = is_integer(actual.dtype()) && size_of(actual.dtype()) == sizeof(int64_t);
  for (int64_t i = 0, size = actual.size(); i < size; ++i) {
    double error = error_of(actual.number_at(i), expected.number_at(i), typical);
    // Large integers may differ by less than a double can show.
    if (is_wide && error == 0 && actual.integer_at(i) != expected.integer_at(i))
      error = std::numeric_limits<double>::epsilon();
    if (error > tolerance) ++difference.count;
    if (error <= difference.error) continue;
    difference.error = error;
    difference.index = index_of(i, actual.shape());
    difference.actual = actual.number_at(i);
    difference.expected = expected.number_at(i);
  }
  return difference;
}

Difference find_nans(const Tensor& tensor) {
  Difference nans{.actual = std::nan(""), .actual_type = tensor.type_name()};
  if (tensor.dtype() == DType::String) return nans;
  for (int64_t i = 0, size = tensor.size(); i < size; ++i) {
    if (std::isnan(tensor.number_at(i)) && nans.count++ == 0) nans.index = index_of(i, tensor.shape());
  }
  return nans;
}

}  // namespace ingot::driver
