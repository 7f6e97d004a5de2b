#include "tir/lower/lower.h"

#include "tir/lower/passes.h"

namespace ingot::tir {
namespace {

struct Pass {
  std::string_view name;
  Function (*run)(const Function&);
};

constexpr Pass kPasses[] = {
    {"remove_blocks", remove_blocks},
    {"compact_buffers", compact_buffers},
    {"flatten_buffers", flatten_buffers},
    {"simplify", simplify_statements},
    {"peel_loops", peel_loops},
    {"unroll_loops", unroll_loops},
    {"simplify_unrolled", simplify_statements},
    {"vectorize_loops", vectorize_loops},
};

}  // namespace

Function lower(const Function& function, const PassObserver& observer) {
  Function result = function;
  for (const Pass& pass : kPasses) {
    result = pass.run(result);
    if (observer) observer(pass.name, result);
  }
  return result;
}

}  // namespace ingot::tir
