#pragma once

#include <string>
#include <string_view>

#include "driver/compile.h"
#include "driver/report/step_times.h"
#include "tools/commands.h"

namespace ingot::tools {

/// Throws an Error unless the file is meant to be an ONNX model, which is what `command` takes.
void require_onnx(const std::string& path, std::string_view command);

/// Warnings go to stderr.
CompileOptions options_of(const CompileArguments& arguments);

/// Compiles an ONNX file, and shows progress if that takes long.
Executable compile_model(const CompileArguments& arguments, driver::StepTimes* times = nullptr);

/// Loads an artifact, or compiles an ONNX file for this machine.
Executable open_model(const std::string& path);

/// Throws an Error if a file cannot be written or is the source, so that the user need not wait to hear it.
void check_destination(const std::string& destination, const std::string& source,
                       std::string_view what = "the model");

}  // namespace ingot::tools
