#pragma once

// The graph passes. `driver/compile.cpp` lists them in order.

#include <functional>
#include <unordered_set>

#include "graph/ir/evaluate.h"

namespace ingot::graph {

using ValueSet = std::unordered_set<Value>;

/// Removes the nodes that neither the results nor any effect depend on.
Function eliminate_dead_code(Function function);

/// Merges nodes that compute the same from the same inputs.
Function eliminate_common_subexpressions(const Function& function);

/// Leaves in f32 each 16-bit float that a node computes, up to a result or a cast that the model asks for.
/// What is only moved, as weights are, stays narrow. So do the values that `find_narrow` gives, which is
/// asked only if there is anything to do.
Function skip_rounding(const Function& function, const std::function<ValueSet()>& find_narrow = nullptr);
/// Makes 16-bit floats cross the borders of the function's branches and loops as f32, so that `skip_rounding`
/// can treat each body by itself.
Function widen_control_flow(const Function& function);

/// Runs a function with no parameters, and returns its results.
using Evaluator = std::function<std::vector<Tensor>(const Function&)>;

/// What one model may spend on folding constants that are out of all proportion to its data: masks, tables
/// and other tensors that a few bytes describe.
inline constexpr Cost kFoldingAllowance{.bytes = 1 << 28, .steps = 1 << 30};

/// The values that depend on constants alone, and are worth computing ahead. The builder has done the small
/// cases; these are the weights. A node that costs far more than the data behind it explains is paid for from
/// `allowance`, or else left for each run to compute. Only nodes that `is_wanted` takes are considered.
ValueSet find_constants(const Function& function, Cost& allowance,
                        const std::function<bool(const Node&)>& is_wanted = nullptr);
/// Replaces the nodes that `is_constant` takes with their values. They are gathered in one function for
/// `evaluate` to compile and run, so what several nodes or functions have in common is held once.
std::vector<Function> fold_constants(std::vector<Function> functions,
                                     const std::function<bool(const Node&)>& is_constant,
                                     const Evaluator& evaluate);

/// Moves transposes down through the operators that do not care about the order of dimensions, until they
/// cancel. This is what keeps data channels-last from one convolution to the next.
Function propagate_layouts(const Function& function);

/// Takes the scales out of each product or convolution of dequantized bytes with a constant weight, which
/// leaves an exact sum of integers. Bytes between layers are stored as `stored_bytes`, if given.
Function recognize_quantized_products(const Function& function, std::optional<DType> stored_bytes);

/// Moves a constant per-channel scale into the weight of the convolution or product before it, and joins
/// constant shifts. A batch norm is such a scale and shift.
Function fold_scales(const Function& function);

/// Replaces each Pad of zeros that only feeds a convolution with that convolution's own padding.
/// Pools are left alone: they treat padded cells differently from zeros.
Function absorb_padding(const Function& function);

/// Where much of a dilated convolution's window lies in the padding, cuts its result into parts that each
/// need only some of the cells.
Function skip_padding(const Function& function);

/// Recognises layer and root-mean-square norms that an exporter has spelt out in arithmetic.
Function recognize_normalizations(const Function& function);

/// Recognises softmax(Q Kᵀ ...) V, with any elementwise scaling and masking of the scores, as one operator.
Function recognize_attention(const Function& function);

/// Makes one wide product of several that multiply the same value by constant weights, as the query, key and
/// value projections do.
Function merge_parallel_products(const Function& function);

/// Where a loop's body only lengthens a carried value at its end, has it append the new part, and not copy
/// the rest.
Function append_in_loops(Function function);

/// Where a product or a Gather takes a constant that is only the widening of a narrower one, quantized or of
/// 16-bit floats, has it read the narrower one. Constant folding would otherwise store the wide one.
Function keep_weights_narrow(const Function& function);

/// If some results are parameters with new tokens after them: the function that `vm::KeyValueCache` calls.
///
/// Each such parameter has room to spare in it, and each such result is only the new tokens, and takes the
/// parameter's name. One more parameter has no elements: its extents after the first are the caches' length.
/// If sequences may differ in length, one more result has the position that each one's tokens go to. A cache
/// that is computed once keeps its type, and its result is empty in a run that leaves it as it is.
std::optional<Function> with_cache_in_place(const Function& function, const std::string& name);

}  // namespace ingot::graph
