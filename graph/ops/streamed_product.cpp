#include "graph/ops/streamed_product.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/packed.h"
#include "graph/ops/versioned.h"
#include "tir/ir/hints.h"
#include "tir/rules/cpu/register_tile.h"

namespace ingot::graph {
namespace {

using tir::Op;

constexpr int kFractionBits = 23;

Expr power_of_two(const Expr& exponent) {
  constexpr int kBias = 127;
  return tir::reinterpret(
      DType::F32, tir::apply(Op::ShiftLeft, {tir::cast(DType::U32, exponent + kBias), kFractionBits}));
}

/// The inputs are the left matrix and then panels. In a step, the depth is cut into blocks, and each block's
/// sum is taken several ways at once.
struct StreamedProduct : Versioned {
  std::string name() const override { return "matmul"; }

  /// Loads from `panels[panel, position, column in it]`.
  Expr packed(const Buffer& panels, const Expr& position, const Expr& column) const {
    return panels({tir::floor_div(column, panel), position, tir::floor_mod(column, panel)});
  }

  /// `term` gets [row, block, way, column] and the indices within `extents`. `finish` gets [row, column], a
  /// block, and the total of its terms.
  void sum_in_blocks(Definition& definition, int64_t blocks, const Shape& extents,
                     const std::function<Guarded(const Indices&, const Indices&)>& term,
                     const std::function<Expr(const Indices&, const Expr&, const Expr&)>& finish) const {
    const Expr rows = definition.input(0)->shape[0];
    const Expr width = definition.input(1)->shape[0] * panel;
    const Buffer part = definition.reduce("part", {rows, blocks, ways, width}, Reducer::Sum, extents, term);
    definition.annotate(tir::hint::kRole, "streamed.part");
    const Buffer sum = definition.reduce("sum", {rows, width}, Reducer::Sum, {blocks},
                                         [&](const Indices& at, const Indices& block) {
                                           Expr total = part({at[0], block[0], 0, at[1]});
                                           for (int64_t way = 1; way < ways; ++way)
                                             total = total + part({at[0], block[0], way, at[1]});
                                           return finish(at, block[0], total);
                                         });
    definition.annotate(tir::hint::kRole, "streamed.sum");
    output(definition, sum);
  }

  void output(Definition& definition, const Buffer& sum) const {
    const Buffer& left = definition.input(0);
    definition.output(definition.compute("matmul", {left->shape[0], columns},
                                         [&](const Indices& at) { return tir::cast(left->dtype, sum(at)); }));
  }

  Expr columns;
  int64_t panel = 0;
  int64_t ways = 1;
};

struct FloatProduct final : StreamedProduct {
  /// Each way reads its own stretch of the panel. A core fetches several streams faster than one.
  void define_step(Definition& definition) const override {
    const Buffer& left = definition.input(0);
    const int64_t stretch = left->shape[1].integer() / ways;
    sum_in_blocks(
        definition, 1, {stretch},
        [&](const Indices& at, const Indices& step) {
          const Expr k = at[2] * stretch + step[0];
          return widen(left({at[0], k})) * widen(packed(definition.input(1), k, at[3]));
        },
        [](const Indices&, const Expr&, const Expr& total) { return total; });
  }

  void define_bulk(Definition& definition) const override {
    output(definition, panel_product(definition, definition.input(0), definition.input(1), columns));
  }
};

struct BlockedProduct final : StreamedProduct {
  std::string attributes() const override {
    return fmt::format("bits={}, block={}", format.bits, format.block);
  }

  /// A weight takes three instructions: a mask, a subtraction and a multiply-add. The code is left where it
  /// lies in its half of a word, which multiplies it by a power of two, and the left operand is divided by
  /// that once. Scales are applied to whole blocks.
  void define_step(Definition& definition) const override {
    const Buffer& left = definition.input(0);
    const int64_t blocks = definition.input(2)->shape[1].integer();
    const Buffer divided =
        definition.compute("divided", {left->shape[0], blocks * format.block}, [&](const Indices& at) {
          return tir::if_else(at[1] < left->shape[1], widen(left(at)), 0) * power_of_two(-shift_of(at[1]));
        });
    definition.annotate(tir::hint::kStored, "true");

    sum_in_blocks(
        definition, blocks, {format.words_in_block(), format.codes_in_word() / ways},
        [&](const Indices& at, const Indices& step) {
          const Expr word = at[1] * format.words_in_block() + step[0];
          const Expr field = step[1] * ways + at[2];
          return divided({at[0], word * format.codes_in_word() + field}) *
                 centred_in_place(packed(definition.input(1), word, at[3]), field,
                                  zero_point(definition, at[1], at[3]));
        },
        [&](const Indices& at, const Expr& block, const Expr& total) {
          return total * tir::cast(DType::F32, packed(definition.input(2), block, at[1]));
        });
  }

  /// Each panel is widened once, into the cache, and many rows then meet it.
  void define_bulk(Definition& definition) const override {
    const Buffer& left = definition.input(0);
    const Buffer& words = definition.input(1);
    const Buffer wide =
        definition.compute("wide", {words->shape[0], left->shape[1], panel}, [&](const Indices& at) {
          const Expr column = at[0] * panel + at[2];
          const Expr block = tir::floor_div(at[1], format.block);
          return format.element(at[1], packed(words, tir::floor_div(at[1], format.codes_in_word()), column),
                                packed(definition.input(2), block, column),
                                zero_point(definition, block, column));
        });
    definition.keep_as("widened");
    output(definition, panel_product(definition, left, wide, columns));
  }

  Expr zero_point(const Definition& definition, const Expr& block, const Expr& column) const {
    return format.zero_point ? Expr(*format.zero_point) : packed(definition.input(3), block, column);
  }

  /// Where a code starts in its half of a word.
  Expr shift_of(const Expr& field) const {
    return tir::floor_mod(field, format.codes_in_word() / 2) * format.bits;
  }

  /// `code - zero point`, exactly, times the power of two of the code's place. Under the exponent of 2^23, a
  /// float's last bit stands for one, so a code needs no conversion: its bits are simply added to that
  /// number.
  Expr centred_in_place(const Expr& word, const Expr& field, const Expr& zero_point) const {
    const Expr exponent = tir::reinterpret(DType::U32, power_of_two(kFractionBits));
    const auto in_place = [&](const Expr& code) {
      return tir::apply(Op::ShiftLeft,
                        {tir::cast(DType::U32, code), tir::cast(DType::U32, shift_of(field))}) |
             exponent;
    };
    const Expr half =
        tir::select(field < format.codes_in_word() / 2, word, tir::apply(Op::ShiftRight, {word, 16}));
    const Expr code = (half | exponent) & in_place((1 << format.bits) - 1);
    return -tir::reinterpret(DType::F32, in_place(zero_point)) + tir::reinterpret(DType::F32, code);
  }

  BlockFormat format;
};

Expr rows_of(const Value& left) { return tir::simplify(tir::product(batch_of(left.shape(), 1))); }

/// A step needs wide panels, whose sums do not wait for each other, however few its rows are.
int64_t panel_for(const Value& left, const Expr& columns, const tir::Target& target) {
  constexpr int64_t kManyRows = 120;
  return tir::choose_tile(target, DType::F32, kManyRows, left.shape().back(), columns).columns;
}

/// How many times a panel's vectors fit in that many registers: a power of two, and at least one.
int64_t ways_within(int64_t registers, int64_t panel, const tir::Target& target) {
  const int64_t vectors = std::max<int64_t>(panel / target.lanes(DType::F32), 1);
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(registers / vectors, 1)));
}

/// Each of `matrices` is [positions along the depth, columns].
template <typename Product>
Value multiply(Builder& builder, Product op, const Value& left, const std::vector<Value>& matrices) {
  return with_batch_as_rows(builder, left, [&](const Value& rows) {
    std::vector<Value> inputs{rows};
    for (const Value& matrix : matrices) inputs.push_back(pack_panels(builder, matrix, 0, op.panel));
    return builder.emit(std::move(op), std::move(inputs));
  });
}

}  // namespace

Value streamed_matmul(Builder& builder, const Value& left, const Value& weights, const tir::Target& target) {
  constexpr int64_t kMostStreams = 4;
  FloatProduct op;
  op.is_step = builder.simplify(rows_of(left) <= 1);
  op.columns = weights.shape()[1];
  op.panel = panel_for(left, op.columns, target);
  op.ways = std::gcd(std::min(kMostStreams, ways_within(target.vector_registers / 2, op.panel, target)),
                     weights.shape()[0].integer());
  return multiply(builder, std::move(op), left, {weights});
}

Value blocked_matmul(Builder& builder, const Value& left, const BlockedMatrix& weights,
                     const tir::Target& target) {
  // Widening a panel takes as long as a few rows do.
  constexpr int64_t kMostStepRows = 3;
  // Enough sums to hide the latency of a multiply-add.
  constexpr int64_t kChains = 8;
  BlockedProduct op;
  op.format = weights.format;
  op.is_step = builder.simplify(rows_of(left) <= kMostStepRows);
  op.columns = weights.parts[0].shape()[0];
  op.panel = panel_for(left, op.columns, target);
  op.ways = std::min(op.format.codes_in_word(),
                     ways_within(std::min<int64_t>(kChains, target.vector_registers / 4), op.panel, target));
  std::vector<Value> matrices;
  for (const Value& part : weights.parts) matrices.push_back(transpose(builder, part, {1, 0}));
  return multiply(builder, std::move(op), left, matrices);
}

}  // namespace ingot::graph
