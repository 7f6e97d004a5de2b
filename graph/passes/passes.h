#pragma once

// The graph passes. `driver/compile.cpp` lists them in order.

#include <functional>
#include <unordered_map>

#include "graph/ir/evaluate.h"
#include "tir/rules/knobs.h"
#include "tir/target.h"

namespace ingot::graph {

/// Removes the nodes that neither the results nor any effect depend on.
Function eliminate_dead_code(Function function);

/// Merges nodes that compute the same from the same inputs.
Function eliminate_common_subexpressions(const Function& function);

/// Leaves in f32 each 16-bit float that a node computes, up to a result or a cast that the model asks for.
/// What is only moved, as weights are, stays narrow. On a GPU it does so only within what will be one kernel.
Function skip_rounding(const Function& function, const tir::Target& target);
/// Makes 16-bit floats cross the borders of the function's branches and loops as f32, so that `skip_rounding`
/// can treat each body by itself.
Function widen_control_flow(const Function& function, const tir::Target& target);

/// Runs a function with no parameters, and returns its results.
using Evaluator = std::function<std::vector<Tensor>(const Function&)>;

/// What one model may spend on folding constants that are out of all proportion to its data: masks, tables
/// and other tensors that a few bytes describe.
inline constexpr Cost kFoldingAllowance{.bytes = 1 << 28, .steps = 1 << 30};

/// Replaces all that depends on constants alone with its value. The builder has done the small cases; these
/// are the weights, so they are gathered in one function for `evaluate` to compile and run. A node that costs
/// far more than the data behind it explains is paid for from `allowance`, or else left for each run to
/// compute.
Function fold_constants(const Function& function, const Evaluator& evaluate, Cost& allowance);
/// The same for only those weights that `select_algorithms` has to look into.
Function fold_filters(const Function& function, const Evaluator& evaluate, Cost& allowance);

/// Moves transposes down through the operators that do not care about the order of dimensions, until they
/// cancel. This is what keeps data channels-last from one convolution to the next.
Function propagate_layouts(const Function& function);

/// Takes the scales out of each product or convolution of dequantized bytes with a constant weight, which
/// leaves an exact sum of integers. Bytes between layers are stored as the type that the target multiplies.
Function recognize_quantized_products(const Function& function, const tir::Target& target);

/// Moves a constant per-channel scale into the weight of the convolution or product before it, and joins
/// constant shifts. A batch norm is such a scale and shift.
Function fold_scales(const Function& function);

/// Replaces each Pad of zeros that only feeds a convolution with that convolution's own padding.
/// Pools are left alone: they treat padded cells differently from zeros.
Function absorb_padding(const Function& function);

/// Recognises layer and root-mean-square norms that an exporter has spelt out in arithmetic.
Function recognize_normalizations(const Function& function);

/// Recognises softmax(Q Kᵀ ...) V, with any elementwise scaling and masking of the scores, as one operator
/// that never holds all the scores at once.
Function recognize_attention(const Function& function, const tir::Target& target);

/// Makes one wide product of several that multiply the same value by constant weights, as the query, key and
/// value projections do.
Function merge_parallel_products(const Function& function);

/// Chooses how each convolution and matrix product is computed on the target, and packs its weights to suit.
Function select_algorithms(const Function& function, const tir::Target& target);

/// Knobs for some nodes, by their output. A node that has none gets the usual ones.
using NodeKnobs = std::unordered_map<Value, tir::Knobs>;
/// The same with the choices put to knobs, whose names all pass `is_algorithm_knob`.
Function select_algorithms_with(const Function& function, const tir::Target& target, NodeKnobs& knobs);
inline bool is_algorithm_knob(const std::string& name) { return name.starts_with("algorithm."); }

}  // namespace ingot::graph
