#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/ir/graph.h"
#include "vm/executable.h"
#include "vm/named_tensors.h"

namespace ingot::driver {

struct TunerHooks;

struct CompileOptions {
  /// "native", "x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64", an LLVM CPU name, or such as "cuda:sm_80".
  std::string target = "native";
  /// Fixes the shapes of inputs, by name.
  std::map<std::string, std::vector<int64_t>> shapes;
  /// Fixes symbolic extents, by name.
  std::map<std::string, int64_t> dims;
  /// If not empty, each stage is written there as text.
  std::string dump_directory;
  /// With false, the program is the plain one: no rewriting, layout change, fusion or schedules.
  bool optimize = true;
  /// Object files that hold the C functions which hand-written programs call. They go into the artifact.
  std::vector<std::string> objects;
  /// Told the stage, and how many of its steps are done out of how many. Never called by two threads at once.
  std::function<void(std::string_view stage, size_t done, size_t total)> progress;
  /// Told how long each step took: a pass over a graph, or a stage of one kernel. Kernels are compiled in
  /// parallel, but it is never called by two threads at once.
  std::function<void(std::string_view step, double seconds)> timing;
  /// These two are for `check`, and no part of the interface: whether the graph's nodes say which of the
  /// model's tensors they hold, and a last pass over each function, once it is fused and legalized.
  bool track_tensors = false;
  std::function<graph::Function(const graph::Function&)> after_legalize;
  /// For CUDA: whether large matrix products go to cuBLAS. With false, the artifact needs only the driver.
  bool cublas = true;
  /// For CUDA: whether products of f32 may round their operands to tf32, and so use tensor cores.
  bool tf32 = false;
  /// The path of a tuning database to follow, if not empty, and the number of threads that its records must
  /// have been measured on. Zero means one for each CPU of this machine.
  std::string database;
  int threads = 0;
  /// Told of records that cannot be used.
  std::function<void(const std::string& message)> warn;
  /// Symbolic extents whose axes need not have one size, though they have one name.
  std::set<std::string> untied;
  /// "float32", or "fast" for products that are about as accurate as tf32, where that gains speed.
  std::string precision = "float32";
  /// With both, each product gets the precision that makes the model the fastest, while the relative L2 error
  /// of every output stays within the limit on such inputs. The model is timed on `threads`.
  std::optional<double> max_error;
  std::vector<vm::Inputs> samples;
  /// What messages call the samples. Without names they are numbered.
  std::vector<std::string> sample_names;
  /// These are no part of the interface. The tuner sets the first, and a list of targets the second. The
  /// third names a precision for all the products that can take it, so that its kernels can be tested for any
  /// target.
  const TunerHooks* tuner = nullptr;
  bool shares_weights = false;
  std::string forced_precision;
};

/// Compiles an ONNX file. Throws Error if the model or the options are at fault.
vm::Executable compile(const std::string& onnx_path, const CompileOptions& options = {});
/// The same for a serialised ModelProto, which cannot have external data.
vm::Executable compile(std::span<const std::byte> onnx_bytes, const CompileOptions& options = {});
/// Compiles functions written with `graph::Builder`. Each becomes an entry function.
vm::Executable compile(const std::vector<graph::Function>& functions, const CompileOptions& options = {});

}  // namespace ingot::driver

namespace ingot {
using driver::compile;
using driver::CompileOptions;
}  // namespace ingot
