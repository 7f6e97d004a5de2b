#include "tools/model_file.h"

#include <filesystem>

#include "runtime/atomic_file.h"
#include "runtime/mapped_file.h"
#include "tools/terminal.h"
#include "vm/container.h"

namespace ingot::tools {

ModelKind identify_model(const std::string& path) {
  const runtime::MappedFile file(path);
  if (vm::is_artifact(file.bytes())) return ModelKind::Artifact;
  // ONNX has no magic number, but writers start with the tag of the field ir_version. A file that only has
  // the right name goes to its reader too, which can say more about what is wrong with it.
  if (file.text().starts_with('\x08') || path.ends_with(".onnx")) return ModelKind::Onnx;
  throw Error("\"{}\" is {}neither an Ingot artifact nor an ONNX model", path,
              file.size() == 0 ? "empty: " : "");
}

CompileOptions options_of(const CompileArguments& arguments) {
  CompileOptions options;
  options.target = arguments.target;
  options.cublas = !arguments.no_cublas;
  options.tf32 = arguments.tf32;
  options.shapes = arguments.shapes;
  options.dims = arguments.dims;
  options.dump_directory = arguments.dump_directory;
  options.database = arguments.database;
  options.threads = arguments.threads;
  options.warn = [](const std::string& message) { fmt::print(stderr, "warning: {}\n", message); };
  return options;
}

Executable compile_model(const CompileArguments& arguments, driver::StepTimes* times) {
  ProgressLine line;
  CompileOptions options = options_of(arguments);
  options.progress = [&](std::string_view stage, size_t done, size_t total) {
    line.update(stage, done, total);
  };
  if (times) options.timing = std::bind_front(&driver::StepTimes::add, times);
  return compile(arguments.model, options);
}

Executable open_model(const std::string& path) {
  return identify_model(path) == ModelKind::Artifact ? load(path) : compile_model({.model = path});
}

void check_destination(const std::string& destination, const std::string& source, std::string_view what) {
  std::error_code ignored;
  if (std::filesystem::equivalent(source, destination, ignored))
    throw Error("the result would replace {}, \"{}\"", what, source);
  if (!std::filesystem::is_fifo(destination, ignored)) const runtime::AtomicFile trial(destination);
}

}  // namespace ingot::tools
