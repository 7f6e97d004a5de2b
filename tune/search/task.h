#pragma once

#include <string>
#include <vector>

#include "driver/preview.h"
#include "driver/tuner_hooks.h"
#include "tir/ir/traverse.h"
#include "tune/search/sizes.h"

namespace ingot::tune {

/// A distinct kernel of a model.
struct Task {
  /// As an untuned compilation makes it.
  driver::PreviewedKernel kernel;
  int64_t calls = 0;
  /// The same, but where calls differ in size, each counts by how it compares with this, the largest.
  double weight = 0;
  /// Where to measure it.
  std::vector<SizePoint> points;
  /// Means for one call.
  double operations = 0;
  double bytes = 0;
  /// For the cost model.
  std::vector<float> features;
  /// If the kernel has a choice of algorithms: a part of the graph, before that choice, that it comes from.
  graph::Function layer;
};

/// A subject, compiled with no records and taken apart.
struct Workload {
  tir::Target target;
  vm::Executable untuned;
  double compile_seconds = 0;
  /// The hash of the kernel that each symbol of the executable belongs to.
  std::map<std::string, std::string> hashes;
  std::vector<SizePoint> points;
  std::vector<Task> tasks;
};

/// Throws Error if `sizes` has a name that the subject lacks, or a value that is not positive.
Workload find_tasks(const Subject& subject, const CompileOptions& options, const SizeLists& sizes);

/// Compiles with these records in place of a database, and notes the hash of each symbol's kernel.
vm::Executable compile_with_winners(const Subject& subject, CompileOptions options, driver::TunerHooks hooks,
                                    std::map<std::string, std::string>& hashes);

}  // namespace ingot::tune
