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
    {"compensate_sums", compensate_sums},
    {"use_tensor_cores", use_tensor_cores},
    {"pipeline_loops", pipeline_loops},
    {"peel_loops", peel_loops},
    {"fit_vectors", fit_vectors},
    {"unroll_loops", unroll_loops},
    {"simplify_unrolled", simplify_statements},
    {"vectorize_loops", vectorize_loops},
    {"swizzle_tiles", swizzle_tiles},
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

Function lower(const Function& function, const Target& target, const PassObserver& observer) {
  for (const Buffer& parameter : function.parameters) {
    if (parameter->strides.empty() && parameter->alignments.empty()) continue;
    throw Error("\"{}\" is a parameter of \"{}\", so it is dense: only an intrinsic's may have strides",
                parameter->name, function.name);
  }
  if (!target.gpu) return lower(function, observer);
  Function kernels = bind_remaining_statements(function);
  const std::vector<Buffer> scratch = take_scratch(kernels);
  Function result = lower(kernels, observer);
  const auto first_scratch = result.parameters.end() - std::ssize(scratch);
  result.temporaries.insert(result.temporaries.end(), first_scratch, result.parameters.end());
  result.parameters.erase(first_scratch, result.parameters.end());
  result = move_out_global_buffers(result);
  check_limits(result, *target.gpu);
  return result;
}

}  // namespace ingot::tir
