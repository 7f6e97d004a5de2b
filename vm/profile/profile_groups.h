#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "vm/profile/profile.h"

namespace ingot::vm {

/// What the kernels of a group share. All but their machine code go by their main ONNX node.
struct Grouping {
  enum class By : uint8_t { Node, Kernel, Operator, Scope };

  By by = By::Node;
  /// How many parts of a name make its scope: with 2, "/encoder/layer.0/query/MatMul" is in
  /// "/encoder/layer.0". 0 stands for `telling_depth`.
  int depth = 0;
};

/// "node", "kernel", "operator" or "scope". Parsing throws an Error for any other name.
std::string_view name_of(Grouping::By by);
Grouping::By parse_grouping(std::string_view name);

struct GroupProfile : Cost {
  std::string name;
  /// Positions in `Profile::kernels`.
  std::vector<size_t> kernels;
};

/// Slowest first.
std::vector<GroupProfile> group_kernels(const Profile& profile, Grouping grouping);

/// The least depth at which no scope has over half of the time, or past which none divides.
int telling_depth(const Profile& profile);

}  // namespace ingot::vm
