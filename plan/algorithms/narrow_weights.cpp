// Products with weights that are quantized in blocks. Those stay as narrow in memory as the model has them. A
// few rows widen them in registers; for many, each panel is widened once, into the cache.

#include "graph/ops/blocked.h"
#include "plan/algorithms/algorithms.h"
#include "plan/algorithms/gemm.h"
#include "plan/algorithms/gemv.h"
#include "plan/cpu/register_tile.h"

namespace ingot::plan {
namespace {

constexpr int kFractionBits = 23;

Expr power_of_two(const Expr& exponent) {
  constexpr int kBias = 127;
  return reinterpret(DType::F32, apply(Op::ShiftLeft, {cast(DType::U32, exponent + kBias), kFractionBits}));
}

class NarrowWeights {
 public:
  NarrowWeights(Draft& draft, const graph::BlockFormat& format)
      : draft_(draft), contraction_(*draft.contraction), format_(format) {
    // A few rows need wide panels too, whose sums do not wait for each other.
    constexpr int64_t kManyRows = 120;
    panel_ = choose_tile(draft.target, DType::F32, kManyRows, depth(), contraction_.columns()).columns;
    const auto pack_part = [&](const std::string& name, const Buffer& part) {
      return pack_weights(
          draft, name, {}, {part->shape.back()}, contraction_.columns(), panel_,
          [&](const Indices&, const Indices& k, const Expr& column) { return part({column, k[0]}); });
    };
    words_ = pack_part("words", draft.definition.input(1));
    scales_ = pack_part("scales", draft.definition.input(2));
    if (!format.zero_point) zero_points_ = pack_part("zero_points", draft.definition.input(3));
  }

  Algorithm for_many_rows() {
    const Panels wide =
        pack(draft_, "wide", {}, {depth()}, ceil_div(contraction_.columns(), panel_) * panel_, panel_,
             [&](const Indices&, const Indices& k, const Expr& column) {
               const Expr block = floor_div(k[0], format_.block);
               return format_.element(k[0], words_({}, {floor_div(k[0], format_.codes_in_word())}, column),
                                      scales_({}, {block}, column), zero_point(block, column));
             });
    draft_.keep_for_run_time(wide.stage);
    return gemm_on_panels(draft_, with_left_packed(draft_, contraction_), wide, Packing::ByPanel);
  }

  /// A weight takes three instructions: a mask, a subtraction and a multiply-add. The code is left where it
  /// lies in its half of a word, which multiplies it by a power of two, and the left operand is divided by
  /// that once. Scales are applied to whole blocks.
  Algorithm for_few_rows() {
    // Enough sums to hide the latency of a multiply-add.
    constexpr int64_t kChains = 8;
    // Words take so many instructions that the processor would not reach the next loads in time.
    constexpr int64_t kAheadBytes = 4096;
    const int64_t blocks = tiles_in(depth().integer(), format_.block);
    const int64_t ways = std::min(
        format_.codes_in_word(),
        ways_within(std::min<int64_t>(kChains, draft_.target.vector_registers / 4), panel_, draft_.target));
    const StageRef divided =
        draft_.copy("divided", {contraction_.rows(), blocks * format_.block}, [&](const Indices& at) {
          return if_else(at[1] < depth(), widen(contraction_.left_at({at[0], 0}, {at[1]})), 0) *
                 power_of_two(-shift_of(at[1]));
        });
    const auto term = [&](const SplitK::Point& at) {
      const Expr word = at.block * format_.words_in_block() + at.steps[0];
      const Expr field = at.steps[1] * ways + at.way;
      return divided({at.row, word * format_.codes_in_word() + field}) *
             centred_in_place(words_({}, {word}, at.column), field, zero_point(at.block, at.column));
    };
    const auto scaled = [&](const Expr& total, const Expr& block, const Expr& column) {
      return total * cast(DType::F32, scales_({}, {block}, column));
    };
    return split_k(draft_, {panel_,
                            blocks,
                            ways,
                            {format_.words_in_block(), format_.codes_in_word() / ways},
                            term,
                            scaled,
                            kAheadBytes});
  }

 private:
  Expr depth() const { return contraction_.depth().front(); }

  Expr zero_point(const Expr& block, const Expr& column) const {
    return format_.zero_point ? Expr(*format_.zero_point) : zero_points_({}, {block}, column);
  }

  /// Where a code starts in its half of a word.
  Expr shift_of(const Expr& field) const {
    return floor_mod(field, format_.codes_in_word() / 2) * format_.bits;
  }

  /// `code - zero point`, exactly, times the power of two of the code's place. Under the exponent of 2^23, a
  /// float's last bit stands for one, so a code needs no conversion: its bits are simply added to that
  /// number.
  Expr centred_in_place(const Expr& word, const Expr& field, const Expr& zero_point) const {
    const Expr exponent = reinterpret(DType::U32, power_of_two(kFractionBits));
    const auto in_place = [&](const Expr& code) {
      return apply(Op::ShiftLeft, {cast(DType::U32, code), cast(DType::U32, shift_of(field))}) | exponent;
    };
    const Expr half = select(field < format_.codes_in_word() / 2, word, apply(Op::ShiftRight, {word, 16}));
    const Expr code = (half | exponent) & in_place((1 << format_.bits) - 1);
    return -reinterpret(DType::F32, in_place(zero_point)) + reinterpret(DType::F32, code);
  }

  Draft& draft_;
  const Contraction& contraction_;
  graph::BlockFormat format_;
  int64_t panel_;
  Panels words_;
  Panels scales_;
  Panels zero_points_;
};

}  // namespace

std::optional<Algorithm> narrow_weights(Draft& draft) {
  // Widening a panel takes as long as a few rows do.
  constexpr int64_t kFewRows = 3;
  const auto* op = draft.node.as<graph::NarrowMatMul>();
  if (op == nullptr || !op->format || !draft.contraction) return std::nullopt;
  NarrowWeights weights(draft, *op->format);
  return draft.is_few(draft.contraction->rows(), kFewRows) ? weights.for_few_rows() : weights.for_many_rows();
}

}  // namespace ingot::plan
