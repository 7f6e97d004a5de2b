#pragma once

#include <string>

#include "vm/bytecode/program.h"

namespace ingot::driver {

/// What came of a program's budget of error, in a line.
std::string summarize(const vm::ErrorBudget& budget);
/// A table of the precision of each ONNX node that had a choice, and then that line. Empty if there was no
/// budget.
std::string budget_report(const vm::Program& program, size_t width);

}  // namespace ingot::driver
