#include "driver/check.h"

#include <algorithm>
#include <filesystem>

#include "frontend/declaration.h"
#include "tools/commands.h"
#include "tools/model_file.h"
#include "tools/session.h"
#include "tools/terminal.h"
#include "tools/value_files.h"

namespace ingot::tools {
namespace {

/// The files that `ingot run --output-dir` writes, and that ONNX's test data has.
std::vector<std::string> find_outputs(const std::string& directory) {
  std::vector<std::string> paths;
  std::error_code ignored;
  while (true) {
    const std::string stem = fmt::format("{}/output_{}", directory, paths.size());
    const std::string path = stem + (std::filesystem::exists(stem + ".npy", ignored) ? ".npy" : ".pb");
    if (!std::filesystem::exists(path, ignored)) break;
    paths.push_back(path);
  }
  if (paths.empty()) throw Error("\"{}\" holds no output_0.npy or output_0.pb", directory);
  return paths;
}

/// There is a .pb file for each of the model's ONNX outputs, or else a file for each of their tensors.
void read_outputs(const std::string& directory, const std::vector<frontend::OnnxParameter>& outputs,
                  CheckOptions& options) {
  const std::vector<std::string> paths = find_outputs(directory);
  const bool are_values =
      paths.size() == outputs.size() &&
      std::ranges::all_of(paths, [](const std::string& path) { return path.ends_with(".pb"); });
  for (size_t i = 0; i < paths.size(); ++i) {
    if (are_values) {
      options.references.merge(read_values({{outputs[i].name, paths[i]}}, outputs));
    } else {
      options.reference_outputs.push_back(read_tensor(paths[i]));
    }
  }
}

driver::CheckReport run_check(const CheckArguments& arguments) {
  const frontend::Declaration model = frontend::read_declaration(arguments.compile.model);
  CheckOptions options{.compile = options_of(arguments.compile),
                       .inputs = read_values(arguments.input_files, model.inputs),
                       .sizes = arguments.sizes,
                       .references = read_values(arguments.reference_files, model.outputs),
                       .tolerance = arguments.tolerance};
  if (!arguments.reference_directory.empty())
    read_outputs(arguments.reference_directory, model.outputs, options);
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
