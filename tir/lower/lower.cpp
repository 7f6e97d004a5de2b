#include "tir/lower/lower.h"

#include "tir/lower/gpu/passes.h"
#include "tir/lower/passes.h"

namespace ingot::tir {
namespace {

struct Pass {
  std::string_view name;
  Function (*run)(const Function&);
};

constexpr Pass kPasses[] = {
    {"reduce_across_threads", reduce_across_threads},
    {"localize_temporaries", localize_temporaries},
    {"insert_barriers", insert_barriers},
    {"remove_blocks", remove_blocks},
    {"slice_shared_buffers", slice_shared_buffers},
    {"unify_gpu_loops", unify_gpu_loops},
    {"compact_buffers", compact_buffers},
    {"interleave_virtual_threads", interleave_virtual_threads},
    {"hoist_shared_buffers", hoist_shared_buffers},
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
