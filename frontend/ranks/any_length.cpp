#include "frontend/ranks/any_length.h"

#include "frontend/control/branches.h"
#include "frontend/operators/common.h"

namespace ingot::frontend {
namespace {

/// A run fails on a longer one. Each length costs a version of the nodes that follow.
constexpr int64_t kLongestUnknown = 8;

std::vector<Datum> convert_versions(const Call& call, const CallConverter& convert, size_t& versions) {
  size_t input = 0;
  try {
    return convert(call);
  } catch (const UnknownLength& unknown) {
    input = unknown.input;
  }
  const Value& list = call.input(input);
  const Expr length = volume(list.shape());
  call.builder.require(
      length <= kLongestUnknown,
      "a list whose length is not known at compile time can have at most {} entries, but has {}",
      {kLongestUnknown, length});
  std::vector<Expr> conditions;
  for (int64_t count = 0; count <= kLongestUnknown; ++count) conditions.push_back(equal(length, count));
  return choose(call.builder, conditions, [&](Builder& builder, size_t count) {
    if (++versions > kMostVersions) {
      throw Refusal("its operands have more than {} combinations of lengths; fix them with --dim or --shape",
                    kMostVersions);
    }
    Call version{builder, call.node, call.opset, call.operands, call.attributes, call.import_subgraph};
    version.operands[input] = reshape(builder, list, {static_cast<int64_t>(count)});
    std::vector<Datum> results = convert_versions(version, convert, versions);
    // What the node does not want may be missing, but a branch must give something.
    results.resize(call.output_count());
    for (size_t i = 0; i < results.size(); ++i) {
      if (!call.wants_output(i)) results[i] = list;
    }
    return results;
  });
}

}  // namespace

std::vector<Datum> convert_for_any_length(const Call& call, const CallConverter& convert) {
  size_t versions = 0;
  return convert_versions(call, convert, versions);
}

}  // namespace ingot::frontend
