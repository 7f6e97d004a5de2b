#include "graph/ir/instructions.h"

#include "tir/text/printer.h"

namespace ingot::graph {

std::string blame(const Origins& origins, const std::string& message) {
  return origins.empty() ? message : to_string(origins.front()) + ": " + message;
}

std::string Require::attributes() const { return tir::to_string(requirement.condition); }
std::string BindSizes::attributes() const {
  return tir::to_string(Shape(variables.begin(), variables.end()));
}
std::string NameSize::attributes() const { return size.name() + " = " + tir::to_string(formula); }
std::string CallKernel::attributes() const {
  return "kernel=" + kernel.name + (sizes.empty() ? "" : ", sizes=" + tir::to_string(sizes)) +
         (condition ? ", if " + tir::to_string(condition) : "");
}

}  // namespace ingot::graph
