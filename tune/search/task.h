#pragma once

#include <string>
#include <vector>

#include "driver/tuner_hooks.h"
#include "graph/ir/instructions.h"
#include "tir/ir/traverse.h"
#include "tune/search/sizes.h"

namespace ingot::tune {

/// A call of a kernel. Its constant operands may have no elements yet.
struct Kernel {
  Kernel() = default;
  explicit Kernel(graph::Node call) : node(std::move(call)), hash(tir::hash_of(this->call().kernel)) {}
  const graph::CallKernel& call() const { return *node.as<graph::CallKernel>(); }

  graph::Node node;
  std::string hash;
};

/// A distinct kernel of a model.
struct Task {
  /// As an untuned compilation makes it.
  Kernel kernel;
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
