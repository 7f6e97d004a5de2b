// Builds a model by hand, prints it, compiles it, checks some of its results, and times it.
//
//     large_conv [BATCH]
//
// A batch of 512 takes 1.3 TFLOP and several gigabytes of memory.

#include <algorithm>
#include <cmath>
#include <iostream>

#include "driver/compile.h"
#include "examples/reference/large_conv_model.h"
#include "tir/interpreter/trial.h"
#include "vm/benchmark.h"

namespace {

/// The element at a row-major position of the result, by the definition.
double expected_at(const ingot::vm::Inputs& inputs, int64_t position) {
  const int64_t column = position % 66;
  const int64_t row = position / 66 % 66;
  const int64_t filter = position / (66 * 66) % 256;
  const int64_t image = position / (66 * 66 * 256);
  double sum = 0;
  for (int64_t term = 0; term < 128 * 9; ++term) {
    const int64_t source = ((image * 128 + term / 9) * 68 + row + term / 3 % 3) * 68 + column + term % 3;
    sum += inputs.at("x").number_at(source) * inputs.at("w").number_at(filter * 128 * 9 + term);
  }
  return sum;
}

/// Over a thousand or so elements from all parts of the result, the last included.
double largest_error(const ingot::vm::Inputs& inputs, const ingot::Tensor& y) {
  double largest = 0;
  for (int64_t position = y.size() - 1; position >= 0; position -= y.size() / 1009) {
    const double error = std::abs(y.number_at(position) - expected_at(inputs, position));
    largest = std::isnan(error) ? INFINITY : std::max(largest, error);
  }
  return largest;
}

}  // namespace

int main(int argument_count, char** arguments) try {
  const int64_t batch = argument_count > 1 ? std::atoll(arguments[1]) : 8;
  if (argument_count > 2 || batch < 1) {
    std::cerr << "usage: large_conv [BATCH]\n";
    return 2;
  }
  const ingot::graph::Function model = ingot::examples::large_conv_model(batch);
  std::cout << to_string(model);

  ingot::VirtualMachine machine(ingot::compile(std::vector{model}));
  const ingot::vm::Inputs inputs{{"x", ingot::tir::random_tensor(ingot::DType::F32, {batch, 128, 68, 68}, 1)},
                                 {"w", ingot::tir::random_tensor(ingot::DType::F32, {256, 128, 3, 3}, 2)}};
  const double error = largest_error(inputs, machine.run(inputs)["y"]);
  std::cout << "largest error: " << error << '\n';
  if (error > 1e-3) return 1;

  const double ms = ingot::vm::benchmark(machine, inputs, {.min_seconds = 0.2}).median_ms;
  const double operations = 2.0 * static_cast<double>(batch) * 256 * 66 * 66 * 128 * 9;
  std::cout << ms << " ms, " << operations / ms / 1e6 << " GFLOP/s (threads: " << machine.threads() << ")\n";
  return 0;
} catch (const ingot::Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
