#pragma once

// What decides the result of a compilation, as text.

#include <string>

#include "driver/compile.h"
#include "frontend/onnx/model.h"

namespace ingot::driver {

/// Tells apart builds of different sources, which the version does not.
std::string build_id();

/// What a target's name, or a list of them, stands for on this machine. Throws an Error for an unknown one.
std::string describe_target(const std::string& names);

/// The key in an ArtifactCache for a model that has no file and no local functions. Of the options it covers
/// the target, the precision, the untied names and the tuning database.
std::string cache_key(frontend::OnnxModel model, const CompileOptions& options);

}  // namespace ingot::driver
