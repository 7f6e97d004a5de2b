#pragma once

#include <optional>
#include <string>
#include <vector>

namespace ingot::test {

/// A model from the onnx package, with its inputs and expected outputs.
struct Case {
  /// Such as "node/test_abs".
  std::string name;
  std::string model;
  /// Folders of input_N.pb and output_N.pb. The large models have none: their input is a ramp, and their
  /// output lies beside the model.
  std::vector<std::string> data_sets;
};

/// Sorted by name.
std::vector<Case> find_cases(const std::string& folder);

/// Starts the message of a failure that no list may excuse.
inline constexpr const char* kBugPrefix = "internal error: ";

/// Compiles the model, then runs it on each data set. Returns what went wrong, if anything did.
std::optional<std::string> run_case(const Case& test_case, const std::string& target, bool optimize);

}  // namespace ingot::test
