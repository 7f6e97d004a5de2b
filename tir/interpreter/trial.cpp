#include "tir/interpreter/trial.h"

#include <cmath>
#include <random>

#include "tir/arith/analyzer.h"
#include "tir/ir/scalar.h"
#include "tir/ir/traverse.h"
#include "tir/text/printer.h"

namespace ingot::tir {
namespace {

Scalar random_scalar(DType dtype, uint64_t bits) {
  if (runtime::is_float(dtype)) return {dtype, 0, std::ldexp(static_cast<double>(bits >> 11), -52) - 1};
  if (dtype == DType::Bool) return {dtype, static_cast<int64_t>(bits % 2)};
  if (runtime::size_of(dtype) == 1) return {dtype, static_cast<int64_t>(bits % 256)};
  if (runtime::is_unsigned_integer(dtype)) return {dtype, static_cast<int64_t>(bits % 101)};
  return {dtype, static_cast<int64_t>(bits % 201) - 100};
}

double root_mean_square(const Tensor& tensor) {
  double sum = 0;
  const int64_t size = tensor.size();
  for (int64_t i = 0; i < size; ++i) {
    const double value = tensor.number_at(i);
    if (std::isfinite(value * value)) sum += value * value / static_cast<double>(size);
  }
  return std::sqrt(sum);
}

bool is_close(double actual, double expected, double allowance) {
  if (std::isnan(expected)) return std::isnan(actual);
  return actual == expected || (std::isfinite(expected) && std::abs(actual - expected) <= allowance);
}

std::string element_text(const Tensor& tensor, int64_t position) {
  return runtime::is_float(tensor.dtype()) ? fmt::format("{:.9g}", tensor.number_at(position))
                                           : std::to_string(tensor.integer_at(position));
}

std::string index_text(const std::vector<int64_t>& shape, int64_t position) {
  std::vector<Expr> indices(shape.size());
  for (size_t i = shape.size(); i-- > 0; position /= shape[i]) indices[i] = position % shape[i];
  return to_string(indices);
}

}  // namespace

Tensor random_tensor(DType dtype, std::vector<int64_t> shape, uint64_t seed) {
  Tensor tensor = Tensor::empty(dtype, std::move(shape));
  if (dtype == DType::String) throw Error("a trial makes up only numbers, not {}", tensor.type_name());
  std::mt19937_64 generator(seed);
  auto* const data = static_cast<std::byte*>(tensor.data());
  for (size_t at = 0, step = runtime::size_of(dtype), end = tensor.bytes(); at < end; at += step) {
    store_scalar(random_scalar(dtype, generator()), data + at);
  }
  return tensor;
}

std::vector<Tensor> random_arguments(const Function& function, std::span<const int64_t> sizes,
                                     uint64_t seed) {
  if (sizes.size() != function.sizes.size()) {
    throw Error("\"{}\" takes {} sizes, but is given {}", function.name, function.sizes.size(), sizes.size());
  }
  Substitution values;
  for (size_t i = 0; i < sizes.size(); ++i) values[function.sizes[i]] = sizes[i];
  std::mt19937_64 seeds(seed);
  std::vector<Tensor> arguments;
  for (const Buffer& parameter : function.parameters) {
    std::vector<int64_t> shape;
    for (const Expr& extent : simplify(substitute(parameter->shape, values))) {
      if (!extent.is_integer())
        throw Error("the shape of \"{}\" does not follow from the sizes", parameter->name);
      shape.push_back(extent.integer());
    }
    arguments.push_back(random_tensor(parameter->dtype, std::move(shape), seeds()));
  }
  return arguments;
}

std::optional<std::string> find_difference(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return fmt::format("it is {}, not {}", actual.type_name(), expected.type_name());
  }
  const bool is_float = runtime::is_float(expected.dtype());
  const double typical = is_float ? root_mean_square(expected) : 0;
  int64_t first = 0;
  int64_t count = 0;
  for (int64_t i = expected.size(); i-- > 0;) {
    const double wanted = expected.number_at(i);
    const bool agrees =
        is_float ? is_close(actual.number_at(i), wanted, tolerance * std::max(std::abs(wanted), typical))
                 : actual.integer_at(i) == expected.integer_at(i);
    if (agrees) continue;
    first = i;
    ++count;
  }
  if (count == 0) return std::nullopt;
  return fmt::format("{} of {} elements differ; the first, {}, is {}, not {}", count, expected.size(),
                     index_text(expected.shape(), first), element_text(actual, first),
                     element_text(expected, first));
}

double default_tolerance(DType dtype) {
  switch (dtype) {
    case DType::BF16: return 1e-1;
    case DType::F16: return 2e-2;
    case DType::F32: return 1e-4;
    case DType::F64: return 1e-11;
    default: return 0;
  }
}

}  // namespace ingot::tir
