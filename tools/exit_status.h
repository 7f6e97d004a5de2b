#pragma once

#include <functional>
#include <string_view>

namespace ingot::tools {

enum ExitStatus : int { kSuccess = 0, kBadInput = 1, kBadUsage = 2, kBug = 70 };

/// Runs the body of a program. An exception becomes a message and a status.
int run_main(const std::function<int()>& body);

/// Says what is wrong with the command line, and returns kBadUsage.
int refuse_usage(std::string_view cause, std::string_view command);

}  // namespace ingot::tools
