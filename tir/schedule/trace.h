#pragma once

#include <cstdint>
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
  /// What a sampling primitive drew. Replaying draws the same, or afresh if this is cleared.
  std::vector<int64_t> decision;
  /// The text of the intrinsic that it uses.
  std::string declaration;
};

/// A schedule as data.
using Trace = std::vector<Step>;

/// Such as `j0, j1 = split(j, 8)`.
std::string to_string(const Step& step);
/// One step a line, after the intrinsics that they use. `parse_trace` reads it back.
std::string to_string(const Trace& trace);

}  // namespace ingot::tir
