#include "vm/bytecode/work.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/error.h"

namespace ingot::vm {
namespace {

double apply(IntegerOp operation, double left, double right) {
  switch (operation) {
    case IntegerOp::Add: return left + right;
    case IntegerOp::Sub: return left - right;
    case IntegerOp::Mul: return left * right;
    case IntegerOp::FloorDiv: return right == 0 ? 0 : std::floor(left / right);
    case IntegerOp::FloorMod: return right == 0 ? 0 : left - std::floor(left / right) * right;
    case IntegerOp::Min: return std::min(left, right);
    case IntegerOp::Max: return std::max(left, right);
    default: throw Error("a call site's formula has an unknown operation");
  }
}

}  // namespace

double evaluate(const Formula& formula, std::span<const int64_t> sizes) {
  std::vector<double> stack;
  for (const Term& term : formula) {
    if (const auto* number = std::get_if<double>(&term)) {
      stack.push_back(*number);
    } else if (const auto* size = std::get_if<KernelSize>(&term)) {
      if (size->index >= sizes.size()) throw Error("a call site's formula uses a size that its launch lacks");
      stack.push_back(static_cast<double>(sizes[size->index]));
    } else {
      if (stack.size() < 2) throw Error("a call site's formula lacks an operand");
      const double right = stack.back();
      stack.pop_back();
      stack.back() = apply(std::get<IntegerOp>(term), stack.back(), right);
    }
  }
  return stack.empty() ? 0 : stack.back();
}

}  // namespace ingot::vm
