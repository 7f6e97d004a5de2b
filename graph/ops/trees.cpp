#include "graph/ops/trees.h"

#include <algorithm>

#include "graph/ir/program.h"
#include "graph/ir/statements.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduction.h"

namespace ingot::graph {
namespace {

enum Input : uint8_t {
  kFeatures,
  kRuns,
  kRoots,
  kDepths,
  kSplits,
  kThresholds,
  kMembers,
  kFirstVotes,
  kTargets,
  kWeights,
};
/// The integers of one split.
enum Field : uint8_t { kFeature, kFirstMember, kMemberCount, kYes, kNo, kMissing, kFieldCount };

Expr index_at(const Buffer& table, const Expr& position) { return tir::cast(DType::I64, table({position})); }

/// Moves `node`, which is at a split, to one of its children.
Stmt descend(const Definition& definition, const Expr& row, const Cell& node) {
  return let("split", node.get(), [&](const Expr& split) {
    const auto field = [&](int name) {
      return index_at(definition.input(kSplits), split * kFieldCount + name);
    };
    return let("value", definition.input(kFeatures)({row, field(kFeature)}), [&](const Expr& value) {
      const Expr by_threshold =
          select(value <= definition.input(kThresholds)({split}), field(kYes), field(kNo));
      return sequence({node.set(select(not_equal(value, value), field(kMissing), by_threshold)),
                       loop("member", field(kMemberCount), [&](const Expr& member) {
                         const Expr candidate = definition.input(kMembers)({field(kFirstMember) + member});
                         return when(equal(value, candidate), node.set(field(kYes)));
                       })});
    });
  });
}

Stmt cast_votes(const Definition& definition, const Expr& leaf, Reducer reducer, const Buffer& totals,
                const Indices& at) {
  const Expr first = index_at(definition.input(kFirstVotes), leaf);
  return loop("vote", index_at(definition.input(kFirstVotes), leaf + 1) - first, [&](const Expr& vote) {
    return let("target", index_at(definition.input(kTargets), first + vote), [&](const Expr& target) {
      const Indices total = joined(at, {target});
      return store(totals, total,
                   combine(reducer, totals(total), definition.input(kWeights)({first + vote})));
    });
  });
}

std::vector<Value> tables_of(const Forest& forest, DType dtype) {
  std::vector<int32_t> fields;
  std::vector<double> thresholds;
  for (const Forest::Split& split : forest.splits) {
    fields.insert(fields.end(), {split.feature, split.first_member, split.member_count, split.yes, split.no,
                                 split.missing_is_yes ? split.yes : split.no});
    thresholds.push_back(split.threshold);
  }
  const std::vector<int32_t> depths = forest.summarize<int32_t>(
      [](auto) { return 0; }, [](int32_t yes, int32_t no) { return std::max(yes, no) + 1; });
  std::vector<Value> tables{
      run_table(forest),     integer_table(forest.roots),     integer_table(depths),
      integer_table(fields), number_table(dtype, thresholds), number_table(dtype, forest.members)};
  std::ranges::copy(vote_tables(forest, dtype), std::back_inserter(tables));
  return tables;
}

}  // namespace

std::string TreeEnsemble::attributes() const {
  return fmt::format("trees={}, splits={}", forest->roots.size(), forest->splits.size());
}

void TreeEnsemble::define(Definition& definition) const {
  const Buffer& features = definition.input(kFeatures);
  const Buffer& runs = definition.input(kRuns);
  const Shape domain{runs->shape[0].integer() - 1, features->shape[0]};
  const Buffer totals = definition.buffer("totals", features->dtype, joined(domain, {forest->targets}));
  definition.procedure("trees", domain, [&](const Indices& at) {
    const Expr first = index_at(runs, at[0]);
    const Stmt clear = loop("target", forest->targets, [&](const Expr& target) {
      return store(totals, joined(at, {target}), identity_of(forest->reducer, totals->dtype));
    });
    const Stmt vote = loop("tree", index_at(runs, at[0] + 1) - first, [&](const Expr& tree) {
      return with_cell("node", index_at(definition.input(kRoots), first + tree), [&](const Cell& node) {
        const Stmt walk = loop("level", index_at(definition.input(kDepths), first + tree), [&](const Expr&) {
          return when(node.get() >= 0, descend(definition, at[1], node));
        });
        return sequence({walk, cast_votes(definition, -1 - node.get(), forest->reducer, totals, at)});
      });
    });
    return sequence({clear, vote});
  });
  definition.output(totals);
}

Value tree_ensemble(Builder& builder, const Value& features, Forest forest) {
  int64_t last_feature = -1;
  for (const Forest::Split& split : forest.splits)
    last_feature = std::max<int64_t>(last_feature, split.feature);
  builder.require(features.shape()[1] > last_feature, "a tree reads feature {}, but a row has only {}",
                  {last_feature, features.shape()[1]});

  const Reduce::Kind kind = forest.reducer == Reducer::Min   ? Reduce::Kind::Min
                            : forest.reducer == Reducer::Max ? Reduce::Kind::Max
                                                             : Reduce::Kind::Sum;
  std::vector<Value> inputs = tables_of(forest, features.dtype());
  inputs.insert(inputs.begin(), features);
  const Value runs = builder.emit(TreeEnsemble(std::make_shared<const Forest>(std::move(forest))), inputs);
  if (runs.shape()[0].is_integer(1)) return reshape(builder, runs, {runs.shape()[1], runs.shape()[2]});
  return reduce(builder, runs, kind, {0}, /*keep_dims=*/false);
}

Value integer_table(const std::vector<int32_t>& values) {
  return constant(Tensor::from({std::ssize(values)}, values));
}

Value number_table(DType dtype, const std::vector<double>& values) {
  if (dtype == DType::F64) return constant(Tensor::from({std::ssize(values)}, values));
  return constant(Tensor::from({std::ssize(values)}, std::vector<float>(values.begin(), values.end())));
}

Value run_table(const Forest& forest) {
  const auto trees = static_cast<int32_t>(forest.roots.size());
  std::vector<int32_t> starts;
  for (int32_t first = 0; first < trees; first += TreeEnsemble::kTreesInRun) starts.push_back(first);
  starts.push_back(trees);
  return integer_table(starts);
}

std::vector<Value> vote_tables(const Forest& forest, DType dtype) {
  std::vector<int32_t> targets;
  std::vector<double> weights;
  for (const Forest::Vote& vote : forest.votes) {
    targets.push_back(vote.target);
    weights.push_back(vote.weight);
  }
  return {integer_table(forest.first_votes), integer_table(targets), number_table(dtype, weights)};
}

}  // namespace ingot::graph
