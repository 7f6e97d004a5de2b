#include "driver/check.h"

#include <filesystem>

#include "tools/commands.h"
#include "tools/model_file.h"
#include "tools/session.h"
#include "tools/terminal.h"

namespace ingot::tools {
namespace {

/// The files that `ingot run --output-dir` writes, and that ONNX's test data has.
std::vector<Tensor> read_outputs(const std::string& directory) {
  std::vector<Tensor> outputs;
  std::error_code ignored;
  while (true) {
    const std::string stem = fmt::format("{}/output_{}", directory, outputs.size());
    const std::string path = stem + (std::filesystem::exists(stem + ".npy", ignored) ? ".npy" : ".pb");
    if (!std::filesystem::exists(path, ignored)) break;
    outputs.push_back(read_tensor(path));
  }
  if (outputs.empty()) throw Error("\"{}\" holds no output_0.npy or output_0.pb", directory);
  return outputs;
}

driver::CheckReport run_check(const CheckArguments& arguments) {
  CheckOptions options{
      .compile = options_of(arguments.compile), .sizes = arguments.sizes, .tolerance = arguments.tolerance};
  for (const auto& [name, path] : arguments.input_files) options.inputs[name] = read_tensor(path);
  for (const auto& [name, path] : arguments.reference_files) options.references[name] = read_tensor(path);
  if (!arguments.reference_directory.empty())
    options.reference_outputs = read_outputs(arguments.reference_directory);
  ProgressLine line;
  options.compile.progress = std::bind_front(&ProgressLine::update, &line);
  return check(arguments.compile.model, options);
}

}  // namespace

void check_command(const CheckArguments& arguments) {
  require_onnx(arguments.compile.model, "check");
  const driver::CheckReport report = run_check(arguments);
  note_assumed(report.assumed, "--size");
  print(arguments.json ? to_json(report) : to_string(report));
  if (!report.passed()) throw Error("the check failed");
}

}  // namespace ingot::tools
