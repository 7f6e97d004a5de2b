#include "graph/ops/host_call.h"

#include "graph/ir/host_call.h"
#include "runtime/core/shape.h"
#include "tir/arith/estimate.h"

namespace ingot::graph {
namespace {

/// As for the tokens of a sentence.
constexpr int64_t kTypicalExtent = 128;

}  // namespace

std::vector<Value> call_host(Builder& builder, std::string function, HostAttributes attributes,
                             std::vector<Value> inputs, std::vector<TensorType> outputs) {
  CallHost call;
  call.function = std::move(function);
  call.function_attributes = std::move(attributes);
  std::vector<Value> results;
  for (TensorType& type : outputs) {
    if (type.shape.size() > runtime::kLargestRank)
      throw Error("output {} has more than {} axes", results.size(), runtime::kLargestRank);
    for (Expr& extent : type.shape) {
      if (!extent) {
        extent = call.sizes.emplace_back(
            tir::size_with_guess(fmt::format("found{}", call.sizes.size()), kTypicalExtent));
        continue;
      }
      extent = builder.simplify(extent);
      if (extent.dtype() != DType::I64 || !builder.can_use(extent) ||
          (extent.is_integer() && extent.integer() < 0)) {
        throw Error("an extent of output {} is neither a size nor a formula of the graph's sizes",
                    results.size());
      }
    }
    check_size(type);
    results.emplace_back(ValueInfo{.type = std::move(type)});
  }
  builder.append(
      {std::make_shared<const CallHost>(std::move(call)), std::move(inputs), results, builder.origins()});
  return results;
}

}  // namespace ingot::graph
