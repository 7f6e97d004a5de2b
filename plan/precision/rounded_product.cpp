#include "plan/precision/rounded_product.h"

#include <algorithm>

#include "graph/ops/window.h"
#include "plan/layout/words.h"

namespace ingot::plan {
namespace {

/// With more terms, a sum of products of bytes could overflow.
constexpr int64_t kMostBytes = INT32_MAX / (255 * 127);
constexpr int kLargestByte = 127;

DType code_of(Precision precision) {
  return precision == Precision::Int16      ? DType::I16
         : precision == Precision::BFloat16 ? DType::BF16
                                            : DType::I8;
}

RoundedDepth depth_for(const Draft& draft, const Contraction& contraction, Precision precision) {
  const Expr& length = contraction.k.back().extent;
  int64_t step = 1;
  for (const MatrixInstruction& row : instructions_of(draft.target)) {
    if (precision != Precision::Int8Weights && row.right == code_of(precision))
      step = std::max<int64_t>(step, row.depth);
  }
  RoundedDepth depth{.cells = batch_of(contraction.depth(), 1),
                     .block = simplify(draft.definition.size(ceil_div(length, step)) * step)};
  if (precision == Precision::BFloat16) depth.inner_cells = depth.cells.size();
  if (precision == Precision::Int8 && depth.cells.size() > 1) {
    // The pixels of a row of the image share a scale, which makes fewer and longer parts.
    const Axis& innermost_cell = contraction.k[contraction.k.size() - 2];
    if (uses(rows_of(contraction.left_load().operands()), innermost_cell.var)) depth.inner_cells = 1;
  }
  if (precision == Precision::Int16 && length.is_integer() && length.integer() > kLongestLineOfShorts) {
    constexpr int64_t kWholeVectors = 32;
    depth.blocks = tiles_in(length.integer(), kLongestLineOfShorts);
    depth.block = tiles_in(tiles_in(length.integer(), depth.blocks), kWholeVectors) * kWholeVectors;
  }
  return depth;
}

/// Whether the depth is the cells of a window, and then channels that lie side by side.
bool is_window_of_channels(Draft& draft, const Contraction& contraction) {
  return draft.node.as<graph::Conv>() && with_border(draft, contraction) &&
         uses(contraction.left_load().operands().back(), contraction.k.back().var);
}

double as_number(const Expr& extent) { return static_cast<double>(estimate(simplify(extent))); }

}  // namespace

std::optional<MatrixInstruction> instruction_for(Precision precision, const Target& target) {
  for (const MatrixInstruction& row : instructions_of(target)) {
    if (!row.is_lanewise() || row.right != code_of(precision)) continue;
    return row.time < row.depth ? std::optional(row) : std::nullopt;
  }
  return std::nullopt;
}

bool can_round(Draft& draft, const Contraction& contraction, Precision precision) {
  if (contraction.term.dtype() != DType::F32 || !contraction.term.is(Op::Mul) ||
      contraction.columns().is_integer(1))
    return false;
  const bool has_weights = draft.is_constant(contraction.right) && contraction.left_load() &&
                           graph::static_shape(contraction.depth());
  if (precision == Precision::Int8Weights) return has_weights && contraction.is_plain();
  if (!instruction_for(precision, draft.target) ||
      (contraction.k.size() > 1 && !is_window_of_channels(draft, contraction)))
    return false;
  if (precision == Precision::Int8)
    return has_weights && simplify(product(contraction.depth())).integer() <= kMostBytes;
  const Expr& length = contraction.k.back().extent;
  return precision == Precision::BFloat16 || length.is_integer() ||
         Analyzer().can_prove(length <= kLongestLineOfShorts);
}

RegisterTile rounded_cost(const Draft& draft, const Contraction& contraction, Precision precision) {
  // Measured on Zen 3 and Zen 5: to round a vector, to find a line's scale, and to scale a vector of sums.
  constexpr double kCyclesToRound = 5;
  constexpr double kCyclesForLine = 24;
  constexpr double kCyclesToScale = 2.5;
  const Target& target = draft.target;
  if (precision == Precision::Int8Weights)
    return choose_tile(target, DType::F32, contraction.rows(), product(contraction.depth()),
                       contraction.columns());
  const MatrixInstruction instruction = instruction_for(precision, target).value();
  const RoundedDepth depth = depth_for(draft, contraction, precision);
  const Expr steps = simplify(product(joined(depth.parts(), depth.within(instruction.depth))));
  RegisterTile tile = choose_tile(target, DType::I32, contraction.rows(), steps, contraction.columns());
  const int64_t lanes = target.lanes(DType::F32);
  const double rows = as_number(contraction.rows());
  const double vectors = as_number(ceil_div(contraction.columns(), lanes));
  tile.cycles =
      tile.cycles * instruction.time + rows * vectors * as_number(product(depth.parts())) * kCyclesToScale;
  if (draft.is_constant(contraction.right)) {
    tile.cycles =
        with_streaming(tile.cycles, estimate(steps) * estimate(contraction.columns()) * bytes_of(DType::I32));
  } else {
    tile.cycles += vectors * as_number(product(contraction.depth())) * kCyclesToRound;
  }
  const double pixels =
      depth.cells.empty() ? rows : as_number(product(batch_of(contraction.left_load().buffer()->shape, 1)));
  tile.cycles += pixels * static_cast<double>(depth.blocks) *
                 (kCyclesForLine + as_number(ceil_div(depth.block, lanes)) * kCyclesToRound);
  return tile;
}

Precision choose_precision(Draft& draft, const Contraction& contraction,
                           const std::function<double()>& float_cycles) {
  // A smaller gain is within the model's own error.
  constexpr double kLeastGain = 1.1;
  if (!draft.node.leeway) return Precision::Float32;
  for (const auto& [precision, condition] : draft.node.leeway->options) {
    if (!can_round(draft, contraction, precision)) continue;
    if (draft.node.leeway->must_pay) {
      const bool pays = rounded_cost(draft, contraction, precision).cycles * kLeastGain < float_cycles();
      if (!draft.kernel.knobs().toggle("algorithm.rounded", pays)) continue;
    }
    if (draft.kernel.specialize(condition)) return precision;
  }
  return Precision::Float32;
}

void total_parts(
    Draft& draft, PanelProduct& product, const Shape& shape, const Shape& parts,
    const std::function<Guarded(const Expr& sum, const Indices& at, const Indices& part)>& term) {
  product.total = draft.reduce("total", shape, Reducer::Sum, parts, [&](const Indices& at, Indices part) {
    part.resize(parts.size());
    return term(cast(DType::F32, product.sum(joined(part, at))), at, part);
  });
}

RoundedProduct::RoundedProduct(Draft& draft, const Contraction& contraction, Precision precision,
                               int64_t panel)
    : contraction_(contraction), depth_(depth_for(draft, contraction, precision)), panel_(panel) {
  const auto instruction = [&] { return instruction_for(precision, draft.target).value(); };
  switch (precision) {
    case Precision::Int16: in_shorts(draft, instruction()); break;
    case Precision::BFloat16: in_bfloats(draft, instruction()); break;
    case Precision::Int8: in_bytes(draft, instruction()); break;
    case Precision::Int8Weights: with_byte_weights(draft); break;
    case Precision::Float32: INGOT_BUG("float32 needs no rounding");
  }
}

void RoundedProduct::multiply_words(Draft& draft, const MatrixInstruction& instruction) {
  panels = right_->store_words(draft, instruction.right);
  const Shape parts = depth_.parts();
  product = sum_panels(
      draft, joined(parts, contraction_.shape()), depth_.within(instruction.depth), panel_,
      [&](const Indices& in_part, const Indices& within) {
        const Indices at(in_part.begin() + std::ssize(parts), in_part.end());
        const Indices point = joined({in_part.begin(), in_part.begin() + std::ssize(parts)}, within);
        return Guarded(
            multiply_by(instruction.op, left_->word(at, point), panels(batch_of(at), point, at.back())),
            contraction_.guard_at(at));
      });
  if (depth_.cells.empty()) product.left = left_->rounding.stages.front();
}

void RoundedProduct::in_shorts(Draft& draft, const MatrixInstruction& instruction) {
  const Rounder round = std::bind_front(round_to_shorts, std::ref(draft));
  right_.emplace(draft, contraction_, depth_, panel_, round);
  left_.emplace(draft, contraction_, depth_, instruction.left, round);
  multiply_words(draft, instruction);
  total_parts(draft, product, contraction_.shape(), depth_.parts(),
              [&](const Expr& sum, const Indices& at, const Indices& part) {
                const Expr scales = left_->rounding.scale(left_->line(at, part)) *
                                    right_->scales()(batch_of(at), part, at.back());
                return Guarded(sum * like(sum, 1 / (kStepsInScale * kStepsInScale)) * scales,
                               contraction_.guard_at(at));
              });
}

void RoundedProduct::in_bfloats(Draft& draft, const MatrixInstruction& instruction) {
  right_.emplace(draft, contraction_, depth_, panel_, round_to_bfloats);
  left_.emplace(draft, contraction_, depth_, instruction.left, round_to_bfloats);
  multiply_words(draft, instruction);
}

/// With x' = (x - shift) * gain and w' = w / gain, Σ x w is Σ x' w' + Σ shift w. The last is a constant, and
/// so is what the rounding of w' takes from the mean of x'.
void RoundedProduct::in_bytes(Draft& draft, const MatrixInstruction& instruction) {
  const std::optional<graph::Calibration>& calibration = draft.node.leeway->calibration;
  Adjustment adjust_left;
  Adjustment adjust_right;
  RoundedRight::Term lost;
  if (calibration) {
    const Buffer shift = draft.kernel.add_constant(calibration->shift);
    const Buffer gain = draft.kernel.add_constant(calibration->gain);
    const Buffer mean = draft.kernel.add_constant(calibration->mean);
    adjust_left = [=](const Expr& value, const Expr& channel) {
      return (value - shift({channel})) * gain({channel});
    };
    adjust_right = [=](const Expr& weight, const Expr& channel) { return weight / gain({channel}); };
    lost = [=](const Expr& weight, const Expr& rounded, const Expr& channel) {
      return (shift({channel}) * rounded + mean({channel}) * (weight - rounded)) * gain({channel});
    };
  }
  const int largest = instruction.largest_right == 0 ? kLargestByte : instruction.largest_right;
  right_.emplace(
      draft, contraction_, depth_, panel_,
      [&](const Lines& lines) { return round_to_bytes(draft, lines, largest); }, adjust_right);
  const Panels sums = right_->sum_parts(
      draft, "weight_sums", [](const Expr&, const Expr& rounded, const Expr&) { return rounded; });
  if (lost) bias_ = right_->sum_whole(draft, "bias", lost);
  left_.emplace(
      draft, contraction_, depth_, instruction.left,
      [&](const Lines& lines) { return round_to_range_of_bytes(draft, lines, instruction.left); },
      adjust_left);
  multiply_words(draft, instruction);
  total_parts(draft, product, contraction_.shape(), depth_.parts(),
              [&](const Expr& sum, const Indices& at, const Indices& part) {
                const Indices line = left_->line(at, part);
                return sum * right_->scales()(batch_of(at), part, at.back()) * left_->rounding.scale(line) +
                       left_->rounding.offset(line) * sums(batch_of(at), part, at.back());
              });
}

void RoundedProduct::with_byte_weights(Draft& draft) {
  right_.emplace(draft, contraction_, depth_, panel_,
                 [&](const Lines& lines) { return round_to_bytes(draft, lines, kLargestByte); });
  panels = right_->store_bytes(draft);
  product = sum_panels(draft, contraction_, panels);
  total_parts(draft, product, contraction_.shape(), {},
              [&](const Expr& sum, const Indices& at, const Indices&) {
                return sum * right_->scales()(batch_of(at), {}, at.back());
              });
}

Expr RoundedProduct::operator()(const Indices& at) const {
  const Expr total = product.whole()(at);
  return bias_.stage ? total + bias_(batch_of(at), {}, at.back()) : total;
}

void RoundedProduct::schedule_operands(Planner& planner, const std::optional<LoopRef>& rows) const {
  right_->schedule(planner);
  if (left_) left_->schedule(planner, rows);
}

}  // namespace ingot::plan
