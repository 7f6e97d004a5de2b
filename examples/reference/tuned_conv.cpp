// Tunes the convolution of large_conv.cpp, applies the records, and times the result on its device.
//
//     tuned_conv BATCH TRIALS DATABASE [TARGET]
//     tuned_conv BATCH CANDIDATES --list [TARGET]
//
// The second form only counts valid candidates, so for a target such as cuda:sm_80 it needs no GPU.

#include <iostream>

#include "examples/reference/large_conv_model.h"
#include "tune/tune.h"
#include "vm/benchmark.h"

namespace {

/// Returns whether the largest task has as many.
bool list(const ingot::graph::Function& model, const ingot::tune::TuneOptions& options, size_t count) {
  const auto subject = [&](const ingot::CompileOptions& each) { return ingot::compile({model}, each); };
  const std::vector<ingot::tune::Listing> listings = ingot::tune::list_candidates(subject, options, count);
  for (const ingot::tune::Listing& listing : listings)
    std::cout << listing.name << ": " << listing.candidates.size() << " distinct valid candidates\n";
  return listings[0].candidates.size() == count;
}

/// Returns whether the results are right.
bool tune_and_time(const ingot::graph::Function& model, const ingot::tune::TuneOptions& options,
                   int64_t batch) {
  std::cout << to_string(ingot::tune::tune(std::vector{model}, options), 120) << to_string(model);

  ingot::VirtualMachine machine(ingot::compile({model}, options.compile), {.outputs_on_device = true});
  const ingot::vm::Inputs inputs = ingot::examples::large_conv_inputs(batch);
  ingot::vm::Inputs on_device;
  for (const auto& [name, tensor] : inputs) on_device[name] = tensor.to(machine.location());
  const double error =
      ingot::examples::largest_error(inputs, machine.run(on_device)["y"].to(ingot::Location::host()));
  std::cout << "largest error: " << error << '\n';
  std::cout << ingot::vm::benchmark(machine, on_device, {.min_seconds = 0.5}).median_ms << " ms\n";
  return error < 1e-2;
}

}  // namespace

int main(int argument_count, char** arguments) try {
  if (argument_count < 4 || argument_count > 5 || std::atoll(arguments[1]) < 1 ||
      std::atoll(arguments[2]) < 1) {
    std::cerr << "usage: tuned_conv BATCH COUNT DATABASE|--list [TARGET]\n";
    return 2;
  }
  const int64_t batch = std::atoll(arguments[1]);
  const ingot::graph::Function model = ingot::examples::large_conv_model(batch);
  ingot::tune::TuneOptions options{.trials = std::atoll(arguments[2])};
  options.compile.database = arguments[3];
  options.compile.target = argument_count > 4 ? arguments[4] : "native";
  const bool only_lists = options.compile.database == "--list";
  return (only_lists ? list(model, options, *options.trials) : tune_and_time(model, options, batch)) ? 0 : 1;
} catch (const ingot::Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
