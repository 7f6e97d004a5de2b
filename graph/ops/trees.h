#pragma once

#include <span>

#include "graph/ir/builder.h"

namespace ingot::graph {

/// Decision trees as plain data. Nodes may be shared, within a tree or between trees.
struct Forest {
  /// The position of a split, or the complement of that of a leaf.
  using Link = int32_t;

  /// A feature says yes if it is at most `threshold`, or is one of the members. A split has only one of the
  /// two: with members, its threshold is NaN. The features' dtype holds all these numbers exactly.
  struct Split {
    double threshold = 0;
    int32_t feature = 0;
    int32_t first_member = 0;
    int32_t member_count = 0;
    Link yes = 0;
    Link no = 0;
    /// What a NaN says.
    bool missing_is_yes = false;
  };

  struct Vote {
    int32_t target = 0;
    double weight = 0;
  };

  static bool is_leaf(Link link) { return link < 0; }
  size_t leaf_count() const { return first_votes.size() - 1; }
  std::span<const Vote> votes_of(size_t leaf) const {
    return {votes.data() + first_votes[leaf], votes.data() + first_votes[leaf + 1]};
  }
  std::span<const double> members_of(const Split& split) const {
    return std::span(members).subspan(split.first_member, split.member_count);
  }

  /// Works out a fact about each tree from the leaves up, in one pass over the nodes.
  template <typename Fact, typename OfLeaf, typename OfSplit>
  std::vector<Fact> summarize(OfLeaf of_leaf, OfSplit of_split) const {
    std::vector<Fact> leaves;
    std::vector<Fact> inner;
    std::vector<Fact> trees;
    const auto fact = [&](Link link) { return is_leaf(link) ? leaves[~link] : inner[link]; };
    for (size_t leaf = 0; leaf < leaf_count(); ++leaf) leaves.push_back(of_leaf(votes_of(leaf)));
    for (const Split& split : splits) inner.push_back(of_split(fact(split.yes), fact(split.no)));
    for (const Link root : roots) trees.push_back(fact(root));
    return trees;
  }

  /// At least one.
  std::vector<Link> roots;
  /// Each comes after its children.
  std::vector<Split> splits;
  std::vector<double> members;
  /// Where the votes of each leaf begin, and then where the last end.
  std::vector<int32_t> first_votes{0};
  std::vector<Vote> votes;
  int64_t targets = 1;
  /// Combines the votes for a target. One that gets none is left at the reducer's identity.
  Reducer reducer = Reducer::Sum;
};

/// Takes features as f32 or f64 [rows, features], then the forest as constants, and gives
/// [runs, rows, targets]: the votes of each run of trees, combined in the order of the trees.
struct TreeEnsemble final : Operator {
  /// Labels hang on the last bit of a sum where votes tie, so a forest of a usual size is one run, as it is
  /// in ONNX Runtime. Beyond that, runs keep the error of a sum from growing with the trees.
  static constexpr int64_t kTreesInRun = 1024;

  explicit TreeEnsemble(std::shared_ptr<const Forest> forest) : forest(std::move(forest)) {}
  std::string name() const override { return "trees"; }
  std::string attributes() const override;
  void define(Definition& definition) const override;

  std::shared_ptr<const Forest> forest;
};

/// The combined votes of all the trees, as [rows, targets].
Value tree_ensemble(Builder& builder, const Value& features, Forest forest);

/// Constants that hold a forest's numbers.
Value integer_table(const std::vector<int32_t>& values);
Value number_table(DType dtype, const std::vector<double>& values);

/// Where each run's trees begin, and then where the last end.
Value run_table(const Forest& forest);
/// `Forest::first_votes`, and the votes' targets and weights.
std::vector<Value> vote_tables(const Forest& forest, DType dtype);

}  // namespace ingot::graph
