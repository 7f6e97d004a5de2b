#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "driver/compile.h"
#include "vm/sample_inputs.h"

namespace ingot::driver {

struct CheckOptions {
  /// For the optimised program. The plain one has the same shapes, and runs on this machine's CPU.
  /// Both run on `compile.threads` threads.
  CompileOptions compile;
  /// Those that are missing are made up, as `vm::make_sample_inputs` does with these sizes.
  vm::Inputs inputs;
  vm::SymbolSizes sizes;
  /// What the outputs should be, in the model's order; and what any ONNX tensors should be, by name.
  std::vector<Tensor> reference_outputs;
  std::map<std::string, Tensor> references;
  /// The largest `Difference::error` that passes. By default integers must be equal, and the tolerance for
  /// floats follows the least precise type in the program: 1e-3 for f32.
  std::optional<double> tolerance;
};

/// How far a tensor is from what it should be.
struct Difference {
  /// The largest of |actual - expected| / (|expected| + the root mean square of all that are expected).
  /// Infinite where only one of the two is NaN or infinite, or where the types differ.
  double error = 0;
  /// How many elements are beyond the tolerance, and the worst.
  int64_t count = 0;
  std::vector<int64_t> index;
  double actual = 0;
  double expected = 0;
  std::string actual_type;
  std::string expected_type;
  /// In place of `actual` and `expected`, for strings.
  std::optional<std::pair<std::string, std::string>> strings;
};

/// The first place at which something goes wrong.
struct Finding {
  enum class Kind : uint8_t { DiffersFromPlain, DiffersFromReference, GivesNaN };

  Kind kind = Kind::DiffersFromPlain;
  /// The main one of the suspects.
  vm::OnnxNode node;
  /// The nodes between the last tensors that were right and this one, in the model's order. There are several
  /// where a kernel fuses them, since what passes between them is never in memory.
  std::vector<vm::OnnxNode> suspects;
  /// The optimised kernels that compute them.
  std::vector<std::string> kernels;
  std::string tensor;
  /// In a loop, how many times the tensor had been computed before.
  int64_t iteration = 0;
  /// For NaN, only its count, index and actual type.
  Difference difference;
};

struct CheckReport {
  bool passed() const { return findings.empty(); }

  /// At most one of each kind. NaN counts only if it reaches an output.
  std::vector<Finding> findings;
  /// How many ONNX tensors were compared with the plain program's, and with references.
  size_t tensors = 0;
  size_t references = 0;
  /// The largest error in any of them, and which had it.
  double largest_error = 0;
  std::string worst_tensor;
  double tolerance = 0;
  /// The symbolic sizes that got a default.
  vm::SymbolSizes assumed;
};

/// Runs the optimised program and a plain one, and compares every ONNX tensor that the former keeps in memory
/// between its kernels. Those are the kernels that `compile` gives: nothing is added to them or split.
CheckReport check(const std::string& onnx_path, const CheckOptions& options = {});
/// The same for a model that `compile_model` compiles with the options that it is given.
CheckReport check(const std::function<vm::Executable(const CompileOptions&)>& compile_model,
                  const CheckOptions& options = {});

std::string to_string(const CheckReport& report);
std::string to_json(const CheckReport& report);

}  // namespace ingot::driver

namespace ingot {
using driver::check;
using driver::CheckOptions;
}  // namespace ingot
