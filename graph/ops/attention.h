#pragma once

#include "graph/ops/elementwise.h"
#include "tir/rules/knobs.h"
#include "tir/target.h"

namespace ingot::graph {

/// Elementwise steps that lead from one value to another, such as the scaling and masking of scores.
struct ElementwiseChain {
  struct Step {
    std::shared_ptr<const Operator> op;
    /// Positions in the list that holds the chain's start, then `operands`, then each step's result.
    std::vector<size_t> inputs;
  };
  /// The other values that the steps read.
  std::vector<Value> operands;
  std::vector<Step> steps;
};

/// Makes the stages of a chain's steps. Its other operands are the definition's inputs in [begin, end).
Buffer run_steps(Definition& definition, const std::vector<ElementwiseChain::Step>& steps,
                 const Buffer& start, size_t begin, size_t end);
/// Makes a copy of `source` as `dtype`, which stays a stage of its own and has this role for the rules.
Buffer store_as(Definition& definition, std::string name, const Buffer& source, DType dtype,
                const char* role);
/// Makes the stages from the products of queries and keys to what the values are weighed with, on a CPU.
/// The operands of the two chains are the definition's last inputs, from these positions on.
Buffer attention_weights(Definition& definition, const Buffer& products,
                         const std::vector<ElementwiseChain::Step>& before,
                         const std::vector<ElementwiseChain::Step>& after, size_t first_before,
                         size_t first_after);
/// The usual width of the panels that the keys or the values are packed in.
int64_t attention_panel(const Value& query, const Value& right, const tir::Target& target);

/// `after(softmax(before(query × key))) × value`, in a form that needs only a few rows of scores at a time.
/// The operands are [batch..., queries, depth], [batch..., depth, keys] and [batch..., keys, width], with the
/// same batch.
Value attention(Builder& builder, const Value& query, const Value& key, const Value& value,
                const ElementwiseChain& before, const ElementwiseChain& after, const tir::Target& target);
/// The same in the form that suits a GPU.
Value tiled_attention(Builder& builder, const Value& query, const Value& key, const Value& value,
                      const ElementwiseChain& before, const ElementwiseChain& after);

/// If that made the node, and the knobs want other panels for its keys or values: the same with those. Else
/// null.
Value repack_attention(Builder& builder, const Node& node, const tir::Target& target, tir::Knobs& knobs);

}  // namespace ingot::graph
