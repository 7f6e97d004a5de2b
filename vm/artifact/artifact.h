#pragma once

#include <memory>
#include <span>
#include <vector>

#include "vm/artifact/container.h"
#include "vm/bytecode/program.h"

// Which part of a program goes in which section of an artifact. See docs/internals/artifact.md.

namespace ingot::vm {

/// Constants with equal bytes are stored once, within a variant and across them.
void write_artifact(const ByteSink& write, std::span<const Program> variants);

/// The constants point into the container's file, which `owner` keeps alive. The programs are not yet
/// verified.
std::vector<Program> read_artifact(const Container& container, const std::shared_ptr<const void>& owner);

}  // namespace ingot::vm
