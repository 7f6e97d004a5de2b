// The three operators of tree ensembles: what each makes of the votes of its trees.

#include <algorithm>
#include <cmath>

#include "frontend/operators/ml/forest_reader.h"
#include "frontend/operators/ml/scores.h"

namespace ingot::frontend {
namespace {

using graph::Forest;

/// In the order of TreeEnsemble's codes.
enum class Aggregate : uint8_t { Average, Sum, Min, Max };

/// Only f64 is compared and summed as such. Integers round to f32, as in ONNX Runtime.
Value tree_features(const Call& call) {
  const Value rows = feature_rows(call);
  return rows.dtype() == DType::F64 ? rows : cast(call.builder, rows, DType::F32);
}

/// Whether each target gets a vote, if that is plainly the same for all rows: some tree votes for it at
/// every leaf, or no leaf does.
std::optional<std::vector<bool>> fixed_coverage(const Forest& forest) {
  using Range = std::pair<int32_t, int32_t>;
  const auto leading_range = [](std::span<const Forest::Vote> votes) {
    Range range = votes.empty() ? Range() : Range(votes[0].target, votes[0].target);
    for (const Forest::Vote& vote : votes) range.second += vote.target == range.second ? 1 : 0;
    return range;
  };
  const auto overlap = [](const Range& yes, const Range& no) {
    return Range(std::max(yes.first, no.first), std::min(yes.second, no.second));
  };
  std::vector<int32_t> ends(forest.targets);
  for (const auto& [begin, end] : forest.summarize<Range>(leading_range, overlap))
    ends[begin] = std::max(ends[begin], end);
  std::vector<bool> is_covered;
  int32_t end = 0;
  for (int32_t target = 0; target < forest.targets; ++target) {
    end = std::max(end, ends[target]);
    is_covered.push_back(target < end);
  }
  const auto is_sure = [&](const Forest::Vote& vote) -> bool { return is_covered[vote.target]; };
  return std::ranges::all_of(forest.votes, is_sure) ? std::optional(is_covered) : std::nullopt;
}

/// Doubles the targets. Each vote comes with one of weight 1 for its target's double.
void count_votes(Forest& forest) {
  std::vector<Forest::Vote> votes;
  for (const Forest::Vote& vote : forest.votes)
    votes.insert(votes.end(), {vote, {static_cast<int32_t>(vote.target + forest.targets), 1}});
  forest.votes = std::move(votes);
  for (int32_t& first : forest.first_votes) first *= 2;
  forest.targets *= 2;
}

/// ONNX Runtime tells a target with no vote from one whose votes come to zero. Both are [rows, targets], but
/// `is_voted` is a constant with one row where it can be.
struct Tally {
  Value totals;
  Value is_voted;
};

Tally tally_votes(Builder& builder, const Value& features, Forest forest) {
  const int64_t targets = forest.targets;
  if (const auto coverage = fixed_coverage(forest))
    return {tree_ensemble(builder, features, std::move(forest)),
            graph::constant(Tensor::from({1, targets}, *coverage))};
  count_votes(forest);
  const std::vector<Value> halves =
      split(builder, tree_ensemble(builder, features, std::move(forest)), 1, {targets, targets});
  return {halves[0], map(builder, "is_voted", {halves[1]}, [](const std::vector<Expr>& x) {
            return (x[0] > 0) & (x[0] < like(x[0], INFINITY));
          })};
}

/// Makes no node for a constant condition that is the same everywhere.
Value where(Builder& builder, const Value& condition, const Value& then, const Value& otherwise) {
  if (condition->data) {
    const std::span<const bool> flags = condition->data->values<const bool>();
    if (std::ranges::count(flags, false) == 0) return then;
    if (std::ranges::count(flags, true) == 0 && otherwise.shape() == then.shape()) return otherwise;
  }
  return apply(builder, Op::Select, {condition, then, otherwise});
}

Value where(Builder& builder, const Value& condition, const Value& then, double otherwise) {
  return where(builder, condition, then, graph::scalar(then.dtype(), otherwise));
}

/// Null if there are none.
Value base_values(const Call& call, DType dtype, int64_t targets) {
  const std::vector<double> values = numbers_or_tensor(call, "base_values");
  if (values.empty()) return {};
  if (std::ssize(values) != targets)
    throw Error(R"("base_values" has {} entries, but must have {})", values.size(), targets);
  return graph::number_table(dtype, values);
}

Value regress(Builder& builder, const Value& features, Forest forest, Aggregate aggregate,
              const Value& base) {
  const Value trees = graph::scalar(features.dtype(), static_cast<double>(forest.roots.size()));
  const auto finish = [&](const Value& totals) {
    return biased(builder, aggregate == Aggregate::Average ? divide(builder, totals, trees) : totals, base);
  };
  if (aggregate == Aggregate::Min) forest.reducer = Reducer::Min;
  if (aggregate == Aggregate::Max) forest.reducer = Reducer::Max;
  const bool is_single = forest.targets == 1;
  if (forest.reducer == Reducer::Sum && (!base || is_single))
    return finish(tree_ensemble(builder, features, std::move(forest)));
  const auto [totals, is_voted] = tally_votes(builder, features, std::move(forest));
  // Among several targets, one with no vote does not even get its base value.
  return is_single ? finish(where(builder, is_voted, totals, 0))
                   : where(builder, is_voted, finish(totals), 0);
}

Results convert_tree_ensemble_regressor(const Call& call) {
  const std::string name = call.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  const Aggregate aggregate = name == "SUM"       ? Aggregate::Sum
                              : name == "AVERAGE" ? Aggregate::Average
                              : name == "MIN"     ? Aggregate::Min
                                                  : Aggregate::Max;
  const Value features = tree_features(call);
  const int64_t targets = call.positive("n_targets");
  const Value scores =
      regress(call.builder, features, read_forest_by_ids(call, features.dtype(), "target", targets),
              aggregate, base_values(call, features.dtype(), targets));
  return transform_scores(call.builder, cast(call.builder, scores, DType::F32), read_transform(call));
}

template <typename Choice>
Choice coded(const Call& call, std::string_view name, Choice fallback, Choice last) {
  const int64_t code = call.integer(name, static_cast<int64_t>(fallback));
  if (code < 0 || code > static_cast<int64_t>(last))
    throw Refusal(R"(the attribute "{}" is {}, but must be from 0 to {})", name, code,
                  static_cast<int>(last));
  return static_cast<Choice>(code);
}

Results convert_tree_ensemble(const Call& call) {
  const DType dtype = call.input(0).dtype();
  if (!is_float(dtype)) throw Error(R"("{}" must hold floats, not {})", call.node.inputs[0], name_of(dtype));
  const Aggregate aggregate = coded(call, "aggregate_function", Aggregate::Sum, Aggregate::Max);
  const Transform transform = coded(call, "post_transform", Transform::None, Transform::Probit);
  const Value features = tree_features(call);
  Forest forest = read_forest_by_positions(call, features.dtype(), call.positive("n_targets"));
  const Value scores = regress(call.builder, features, std::move(forest), aggregate, {});
  return cast(call.builder, transform_scores(call.builder, scores, transform), dtype);
}

/// Two classes, for which ONNX says little and ONNX Runtime much. Exporters give all their votes to the
/// first class and mean the second: as a probability if none is negative, and else as a margin.
Results classify_two(const Call& call, const Value& features, Forest forest, const Value& classes) {
  Builder& builder = call.builder;
  const Transform transform = read_transform(call);
  const std::vector<double> base = numbers_or_tensor(call, "base_values");
  if (base.size() > 2) throw Error(R"("base_values" has {} entries, but there are 2 classes)", base.size());
  const bool has_one_side = std::ranges::adjacent_find(forest.votes, std::not_equal_to(),
                                                       &Forest::Vote::target) == forest.votes.end();
  const bool is_probability =
      has_one_side &&
      std::ranges::none_of(forest.votes, [](const Forest::Vote& vote) { return vote.weight < 0; });

  const Tally tally = tally_votes(builder, features, std::move(forest));
  const std::vector<Value> totals = split(builder, tally.totals, 1, {1, 1});
  const std::vector<Value> is_voted = split(builder, tally.is_voted, 1, {1, 1});
  const auto with_base = [&](size_t index) {
    return index < base.size() ? add(builder, totals[0], graph::scalar(features.dtype(), base[index]))
                               : totals[0];
  };
  Value first = with_base(0);
  Value second = totals[1];
  if (base.size() == 2) {
    second = with_base(1);
    first = where(builder, is_voted[1], apply(builder, Op::Neg, {second}), first);
  }
  first = where(builder, is_voted[0], first, 0);

  Value scores = concat(builder, {first, where(builder, is_voted[1], second, 0)}, 1);
  scores = transform_scores(builder, cast(builder, scores, DType::F32), transform);
  if (base.size() < 2) {
    const Value mirrored =
        binary_scores(builder, first, transform, is_probability ? Opposite::Complement : Opposite::Negative);
    scores = where(builder, is_voted[1], scores, cast(builder, mirrored, DType::F32));
  }
  const Value is_second =
      exceeds(builder, where(builder, is_voted[1], second, first), is_probability ? 0.5 : 0);
  // With votes for both classes, integer labels are passed over for 0 and 1.
  const bool is_named = has_one_side || classes.dtype() != DType::I64;
  return {label_at(builder, is_named ? classes : positions_up_to(builder, 2), is_second), scores};
}

Results convert_tree_ensemble_classifier(const Call& call) {
  Builder& builder = call.builder;
  const Value features = tree_features(call);
  const Value classes = read_classes(call, "classlabels_int64s");
  const int64_t count = classes.shape()[0].integer();
  Forest forest = read_forest_by_ids(call, features.dtype(), "class", count);
  if (count == 2) return classify_two(call, features, std::move(forest), classes);

  const Value base = base_values(call, features.dtype(), count);
  const Tally tally = base ? Tally{add(builder, tree_ensemble(builder, features, std::move(forest)), base),
                                   graph::scalar(DType::Bool, 1)}
                           : tally_votes(builder, features, std::move(forest));
  const Value scores =
      transform_scores(builder, cast(builder, tally.totals, DType::F32), read_transform(call));
  if (count == 1 && classes.dtype() == DType::I64)  // ONNX Runtime passes over this label too.
    return {label_at(builder, positions_up_to(builder, 2), exceeds(builder, tally.totals, 0)), scores};
  const Value best = best_column(builder, where(builder, tally.is_voted, tally.totals, -INFINITY));
  return {label_at(builder, classes, best), scores};
}

}  // namespace

OperatorTable tree_ensemble_operators() {
  return {
      {"ai.onnx.ml.TreeEnsemble", convert_tree_ensemble},
      {"ai.onnx.ml.TreeEnsembleClassifier", convert_tree_ensemble_classifier},
      {"ai.onnx.ml.TreeEnsembleRegressor", convert_tree_ensemble_regressor},
  };
}

}  // namespace ingot::frontend
