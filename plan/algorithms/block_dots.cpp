// A product with weights that are quantized in blocks, where the model lets the left operand be rounded to
// bytes in the same blocks. A mask turns a word of weights into the bytes of a dot product, so they are never
// widened in memory. With codes c, a zero point z and rounded activations q, a block adds
//
//   scale * (step * Σ q c  -  z * step * Σ q)

#include "graph/ops/blocked.h"
#include "plan/algorithms/algorithms.h"
#include "plan/algorithms/gemm.h"
#include "plan/layout/words.h"
#include "plan/precision/rounded_product.h"

namespace ingot::plan {
namespace {

constexpr int64_t kBytesInWord = 4;

/// Reorders a word's codes so that the same field of its four bytes holds four neighbours.
Expr interleaved(const Expr& word, int bits) {
  Expr result = like(word, 0);
  for (int64_t code = 0; code < 32 / bits; ++code) {
    const Expr field = apply(Op::ShiftRight, {word, code * bits}) & ((1 << bits) - 1);
    result = result | apply(Op::ShiftLeft, {field, code % kBytesInWord * 8 + code / kBytesInWord * bits});
  }
  return result;
}

/// The codes take the instruction's left side, which may be the unsigned one.
bool is_exact(const MatrixInstruction& instruction, const graph::BlockFormat& format) {
  constexpr int64_t kLongestBlock = 1 << 16;
  const bool takes_any_byte = instruction.left == DType::U8 && instruction.largest_right == 0;
  return (format.bits < 8 || takes_any_byte) && format.block <= kLongestBlock;
}

}  // namespace

std::optional<Algorithm> block_dots(Draft& draft) {
  const auto* op = draft.node.as<graph::NarrowMatMul>();
  if (op == nullptr || !op->format || !op->may_round_left || !draft.contraction) return std::nullopt;
  const graph::BlockFormat& format = *op->format;
  const std::optional<MatrixInstruction> instruction = instruction_for(Precision::Int8, draft.target);
  if (!instruction || !is_exact(*instruction, format)) return std::nullopt;

  const Contraction& contraction = *draft.contraction;
  constexpr int64_t kManyRows = 120;
  const int64_t panel =
      choose_tile(draft.target, DType::I32, kManyRows, format.block, contraction.columns()).columns;
  const RoundedDepth depth{.blocks = tiles_in(contraction.depth().front().integer(), format.block),
                           .block = format.block};
  const auto pack_input = [&](const std::string& name, size_t input,
                              const std::function<Expr(const Expr&)>& encode) {
    const Buffer& source = draft.definition.input(input);
    return pack_weights(
        draft, name, {}, {source->shape.back()}, contraction.columns(), panel,
        [&](const Indices&, const Indices& k, const Expr& column) { return encode(source({column, k[0]})); });
  };
  const Panels words =
      pack_input("words", 1, [&](const Expr& word) { return interleaved(word, format.bits); });
  const Panels scales = pack_input("scales", 2, std::identity());
  const Panels zero_points = format.zero_point ? Panels() : pack_input("zero_points", 3, std::identity());

  RoundedLeft left(draft, contraction, depth, DType::I8,
                   [&](const Lines& lines) { return round_to_bytes(draft, lines, INT8_MAX); });
  const StageRef totals = left.add_totals(draft);

  const Shape parts = depth.parts();
  const auto block_of = [&](const Indices& part) { return parts.empty() ? Expr(0) : part.front(); };
  const int64_t fields = 8 / format.bits;
  PanelProduct product = sum_panels(
      draft, joined(parts, contraction.shape()), {format.words_in_block(), fields}, panel,
      [&](const Indices& in_part, const Indices& step) {
        const Indices part = batch_of(in_part);
        const Expr word = words({}, {block_of(part) * format.words_in_block() + step[0]}, in_part.back());
        const Expr codes = apply(Op::ShiftRight, {word, cast(DType::U32, step[1] * format.bits)}) &
                           ((1 << format.bits) - 1) * int64_t{0x0101'0101};
        return multiply_by(
            instruction->op, reinterpret(DType::I32, codes),
            left.word({rows_of(in_part), in_part.back()}, joined(part, {step[0] * fields + step[1]})));
      });
  product.unrolled_axes = 1;
  // The words stay in registers beside their codes, and so does the mask. Blocks are so short that their
  // totals had better stay there too, where there is room.
  constexpr int64_t kRegistersForSums = 16;
  product.extra_registers = std::max(tiles_in(panel, draft.target.lanes(DType::I32)) + 1,
                                     draft.target.vector_registers - kRegistersForSums);
  total_parts(draft, product, contraction.shape(), parts,
              [&](const Expr& sum, const Indices& at, const Indices& part) {
                const auto of_block = [&](const Panels& panels) {
                  return cast(DType::F32, panels({}, {block_of(part)}, at.back()));
                };
                const Expr zero_point = format.zero_point ? like(sum, static_cast<double>(*format.zero_point))
                                                          : of_block(zero_points);
                const Indices line = left.line(at, part);
                return (sum * left.rounding.scale(line) - zero_point * totals(line)) * of_block(scales);
              });
  Algorithm algorithm =
      gemm_on_product(draft, product, words, product.total, std::bind_front(&RoundedLeft::schedule, left));
  algorithm.precision = Precision::Int8;
  return algorithm;
}

}  // namespace ingot::plan
