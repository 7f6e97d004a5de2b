#pragma once

#include <string>
#include <vector>

#include "vm/named_tensors.h"

namespace ingot::tools {

/// Reads the arrays that `numpy.savez` or `numpy.savez_compressed` wrote, by name.
vm::Inputs read_npz(const std::string& path);

/// The paths of a folder's .npz files, in order. Throws an Error if it has none.
std::vector<std::string> find_npz_files(const std::string& directory);

}  // namespace ingot::tools
