#pragma once

#include <memory>
#include <string>

#include "vm/container.h"
#include "vm/program.h"

// Which part of a program goes in which section of an artifact. See docs/artifact.md.

namespace ingot::vm {

void write_artifact(const std::string& path, const Program& program);

/// The constants point into `file`, which `owner` keeps alive. The program is not yet verified.
Program read_artifact(Bytes file, const std::shared_ptr<const void>& owner);

}  // namespace ingot::vm
