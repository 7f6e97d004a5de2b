#include "tools/model_file.h"

#include <filesystem>

#include "driver/report/inspection.h"
#include "runtime/io/atomic_file.h"
#include "tools/npz.h"
#include "tools/terminal.h"

namespace ingot::tools {

using driver::ModelKind;

void require_onnx(const std::string& path, std::string_view command) {
  if (driver::identify_model(path) == ModelKind::Artifact)
    throw Error("\"{}\" is already an artifact; {} takes an ONNX model", path, command);
}

CompileOptions options_of(const CompileArguments& arguments) {
  CompileOptions options;
  options.target = arguments.target;
  options.cublas = !arguments.no_cublas;
  options.tf32 = arguments.tf32;
  options.precision = arguments.precision;
  options.max_error = arguments.max_error;
  if (!arguments.sample_directory.empty()) options.sample_names = find_npz_files(arguments.sample_directory);
  for (const std::string& path : options.sample_names) options.samples.push_back(read_npz(path));
  options.shapes = arguments.shapes;
  options.dims = arguments.dims;
  options.untied = {arguments.untied.begin(), arguments.untied.end()};
  options.dump_directory = arguments.dump_directory;
  options.database = arguments.database;
  options.threads = arguments.threads;
  options.warn = [](const std::string& message) { tell("warning: " + message + "\n"); };
  return options;
}

Executable compile_model(const CompileArguments& arguments, driver::StepTimes* times) {
  ProgressLine line;
  CompileOptions options = options_of(arguments);
  options.progress = std::bind_front(&ProgressLine::update, &line);
  if (times) options.timing = std::bind_front(&driver::StepTimes::add, times);
  return compile(arguments.model, options);
}

Executable open_model(const std::string& path) {
  return driver::identify_model(path) == ModelKind::Artifact ? load(path) : compile_model({.model = path});
}

void check_destination(const std::string& destination, const std::string& source, std::string_view what) {
  std::error_code ignored;
  if (std::filesystem::equivalent(source, destination, ignored))
    throw Error("the result would replace {}, \"{}\"", what, source);
  if (!std::filesystem::is_fifo(destination, ignored)) const runtime::AtomicFile trial(destination);
}

}  // namespace ingot::tools
