#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "vm/named_tensors.h"

namespace ingot::tools {

/// Prints a table with each output's name, type and first values.
void print_outputs(const vm::Outputs& outputs);

/// The file DIRECTORY/output_INDEX.FORMAT. Creates the directory if need be.
std::string output_file(const std::string& directory, size_t index, std::string_view format);

}  // namespace ingot::tools
