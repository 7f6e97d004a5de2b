#include "driver/precision/calibration.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/ops/elementwise.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduction.h"
#include "graph/ops/window.h"
#include "tir/arith/analyzer.h"

namespace ingot::driver {
namespace {

using graph::Builder;
using graph::Value;
using Kind = graph::Reduce::Kind;

/// The results that each node adds, in order.
enum Result : uint8_t { kRows, kMean, kMeanSquare, kLeast, kGreatest, kWeightMeanSquare, kResults };

bool has_weights_by_channel(const graph::Node& node) {
  return is_layer(node) && (node.as<graph::MatMul>() || node.as<graph::Conv>()) &&
         node.inputs[1]->is_constant && !node.inputs[0]->is_constant &&
         node.inputs[0].shape().back().is_integer();
}

/// Reduces all axes but some.
Value keeping(Builder& builder, const Value& value, Kind kind, const std::vector<size_t>& kept) {
  std::vector<size_t> axes(value.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::erase_if(axes, [&](size_t axis) { return std::ranges::count(kept, axis) != 0; });
  return reduce(builder, value, kind, axes, false);
}

Value squared(Builder& builder, const Value& value) { return apply(builder, tir::Op::Mul, {value, value}); }

/// Those of the weights that meet each channel.
Value weight_mean_squares(Builder& builder, const graph::Node& node) {
  const Value squares = squared(builder, cast(builder, node.inputs[1], DType::F32));
  const auto* conv = node.as<graph::Conv>();
  if (conv == nullptr) return keeping(builder, squares, Kind::Mean, {squares.rank() - 2});
  tir::Shape by_group = graph::joined({conv->groups}, squares.shape());
  by_group[1] = tir::simplify(tir::floor_div(by_group[1], conv->groups));
  return keeping(builder, reshape(builder, squares, by_group), Kind::Mean, {0, 2});
}

}  // namespace

graph::Function Calibrator::instrument(graph::Function function) {
  Builder builder(function.name);
  for (size_t position = 0; position < function.nodes.size(); ++position) {
    const graph::Node& node = function.nodes[position];
    builder.append(node);
    if (!has_weights_by_channel(node)) continue;
    builder.set_origins(node.origins);
    const Value input = cast(builder, node.inputs[0], DType::F32);
    by_node_[position].channels.resize(input.shape().back().integer());
    const auto by_channel = [&](const Value& value, Kind kind) {
      return keeping(builder, value, kind, {input.rank() - 1});
    };
    const tir::Expr rows = tir::simplify(tir::product(graph::batch_of(input.shape(), 1)));
    for (const Value& result : {builder.from_elements(DType::I64, {}, {rows}), by_channel(input, Kind::Mean),
                                by_channel(squared(builder, input), Kind::Mean), by_channel(input, Kind::Min),
                                by_channel(input, Kind::Max), weight_mean_squares(builder, node)})
      function.results.push_back({fmt::format("calibration.{}", function.results.size()), result});
  }
  function.nodes = builder.finish().nodes;
  return function;
}

void Calibrator::observe(std::span<const Tensor> results) {
  for (auto& [node, statistics] : by_node_) {
    const std::span own = results.first(kResults);
    results = results.subspan(kResults);
    if (own[kRows].integer_at(0) == 0) continue;
    statistics.most_rows = std::max(statistics.most_rows, own[kRows].number_at(0));
    ++statistics.runs;
    for (int64_t i = 0; i < std::ssize(statistics.channels); ++i) {
      Channel& channel = statistics.channels[i];
      channel.sum_of_means += own[kMean].number_at(i);
      channel.sum_of_mean_squares += own[kMeanSquare].number_at(i);
      channel.least = std::min(channel.least, own[kLeast].number_at(i));
      channel.greatest = std::max(channel.greatest, own[kGreatest].number_at(i));
      channel.weight_mean_square = own[kWeightMeanSquare].number_at(i);
    }
  }
}

std::optional<double> Calibrator::most_rows(size_t node) const {
  return by_node_.contains(node) ? std::optional(by_node_.at(node).most_rows) : std::nullopt;
}

/// Rounding an input of spread s to a common step, and weights of size w to another, adds an error whose
/// square goes as Σ (s g)² Σ (w / g)². By Cauchy-Schwarz the best gain g is the root of w / s: it moves half
/// of each outlier into the weights.
std::optional<graph::Calibration> Calibrator::calibration(size_t node) const {
  const auto found = by_node_.find(node);
  if (found == by_node_.end() || found->second.runs == 0) return std::nullopt;
  const auto& [channels, runs, rows] = found->second;
  const auto average = [&](const auto& of) {
    return std::transform_reduce(channels.begin(), channels.end(), 0.0, std::plus(), of) /
           static_cast<double>(channels.size());
  };
  // After an activation most elements are at or near zero, which is rounded exactly unless it is shifted.
  const bool is_one_sided = -average([](const Channel& each) { return each.least; }) <
                            0.25 * average([](const Channel& each) { return each.greatest; });
  const auto mean_of = [&](const Channel& each) { return each.sum_of_means / runs; };
  const auto shift_of = [&](const Channel& each) { return is_one_sided ? 0 : mean_of(each); };
  const auto spread_of = [&](const Channel& each) {
    const double shift = shift_of(each);
    const double deviation = std::sqrt(std::max(each.sum_of_mean_squares / runs - shift * shift, 0.0));
    // The step is set by the largest of a line's elements, and those are the rare ones.
    return std::sqrt(deviation * std::max(each.greatest - shift, shift - each.least));
  };
  const auto size_of_weights = [](const Channel& each) { return std::sqrt(each.weight_mean_square); };
  const double usual_spread = average(spread_of);
  const double usual_size = average(size_of_weights);
  if (!std::isnormal(usual_spread) || !std::isnormal(usual_size)) return std::nullopt;

  // A channel that the samples left quiet may not stay so.
  constexpr double kQuietest = 0.2;
  constexpr double kFaintest = 0.01;
  std::vector<float> shifts;
  std::vector<float> gains;
  std::vector<float> means;
  for (const Channel& each : channels) {
    const double gain = std::sqrt((size_of_weights(each) / usual_size + kFaintest) /
                                  (spread_of(each) / usual_spread + kQuietest));
    shifts.push_back(static_cast<float>(shift_of(each)));
    gains.push_back(static_cast<float>(gain));
    means.push_back(static_cast<float>(mean_of(each)));
  }
  const auto tensor = [](const std::vector<float>& values) {
    return Tensor::from({std::ssize(values)}, values);
  };
  return graph::Calibration{tensor(shifts), tensor(gains), tensor(means)};
}

}  // namespace ingot::driver
