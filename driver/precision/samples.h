#pragma once

// The inputs on which a model's error is judged.

#include "driver/compile.h"
#include "vm/virtual_machine.h"

namespace ingot::driver {

struct Sample {
  /// For messages.
  std::string name;
  vm::Inputs inputs;
  /// The outputs in float32.
  std::vector<Tensor> expected;
};

struct Samples {
  std::vector<Sample> for_search;
  /// A third of them, which only confirm the result.
  std::vector<Sample> held_out;
};

/// Leaves out repeats. Throws an Error if too few are left.
Samples divide_samples(const CompileOptions& options);

/// Runs a sample, sets what it expects to the first outputs, and returns the others. Throws an Error that
/// names the sample if it does not fit the model, or gives nothing to compare with.
std::vector<Tensor> run_reference(VirtualMachine& machine, size_t outputs, Sample& sample);

/// The largest relative L2 error among a run's outputs. Infinite if one has another shape, or a NaN.
double error_of(const vm::Outputs& outputs, const Sample& sample);

/// The error that inputs like these samples should stay within: three deviations above their mean, or their
/// largest.
double likely_bound(const std::vector<double>& errors);

}  // namespace ingot::driver
