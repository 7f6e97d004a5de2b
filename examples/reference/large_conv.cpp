// Builds a model by hand, prints it, compiles it, checks some of its results, and times it.
//
//     large_conv [BATCH]
//
// A batch of 512 takes 1.3 TFLOP and several gigabytes of memory.

#include <iostream>

#include "driver/compile.h"
#include "examples/reference/large_conv_model.h"
#include "vm/benchmark.h"

int main(int argument_count, char** arguments) try {
  const int64_t batch = argument_count > 1 ? std::atoll(arguments[1]) : 8;
  if (argument_count > 2 || batch < 1) {
    std::cerr << "usage: large_conv [BATCH]\n";
    return 2;
  }
  const ingot::graph::Function model = ingot::examples::large_conv_model(batch);
  std::cout << to_string(model);

  ingot::VirtualMachine machine(ingot::compile(std::vector{model}));
  const ingot::vm::Inputs inputs = ingot::examples::large_conv_inputs(batch);
  const double error = ingot::examples::largest_error(inputs, machine.run(inputs)["y"]);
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
