#pragma once

#include <string>
#include <vector>

namespace ingot::tir {

/// One use of a primitive. It is all text, so that it applies to any copy of the program.
struct Step {
  bool operator==(const Step&) const = default;

  std::string primitive;
  /// As the text form writes them, such as `j`, `n / 4` or `"local"`.
  std::vector<std::string> arguments;
  /// The names of the loops or blocks that it made.
  std::vector<std::string> results;
};

/// A schedule as data.
using Trace = std::vector<Step>;

/// Such as `j0, j1 = split(j, 8)`.
std::string to_string(const Step& step);
/// One step a line.
std::string to_string(const Trace& trace);

}  // namespace ingot::tir
