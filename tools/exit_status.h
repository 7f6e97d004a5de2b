#pragma once

#include <functional>

namespace ingot::tools {

enum ExitStatus : int { kSuccess = 0, kBadInput = 1, kBadUsage = 2, kBug = 70 };

/// Runs the body of a program. An exception, or output that was lost, becomes a message and a status.
int run_main(const std::function<int()>& body);

}  // namespace ingot::tools
