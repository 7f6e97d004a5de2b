#include "graph/ir/open_rank.h"

#include "runtime/core/text.h"
#include "tir/text/printer.h"

namespace ingot::graph {

std::string OpenRankResult::attributes() const {
  return runtime::join(cases, ", ", [](const ShapeCase& each) {
    return tir::to_string(each.shape) + " if " + tir::to_string(each.condition);
  });
}

}  // namespace ingot::graph
