#include "tir/interpreter/warp.h"

#include <bit>

namespace ingot::tir::interpreter {
namespace {

void shuffle(const Step& step, std::span<Thread> warp) {
  const Node& operation = *step.value;
  const auto mask = static_cast<size_t>(operation.operands[1]->number);
  for (size_t lane = 0; lane < warp.size(); ++lane)
    warp[lane].slots[step.slot] = warp[lane ^ mask].evaluate(*operation.operands[0]);
}

void load_matrices(const Step& step, std::span<Thread> warp) {
  const Node& rows = *step.value->operands[0];
  const int in_word = rows.source.lanes() / 4;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int i = 0; i < rows.source.lanes(); ++i) {
      warp[lane].slots[step.slot + i] =
          warp[i / in_word * 8 + lane / 4].evaluate(rows, lane % 4 * in_word + i % in_word);
    }
  }
}

/// An f32 factor keeps 10 bits of its mantissa, with halves rounded away from zero.
double factor_of(Value value, DType dtype) {
  if (!is_float(dtype)) return static_cast<double>(value.bits);
  const auto number = std::bit_cast<double>(value.bits);
  if (dtype != DType::F32 || number != number) return number;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(static_cast<float>(number)) + 0x1000U) & ~0x1fffU);
}

/// A fragment is a list of 32-bit registers. Thread 4 g + t has words t and t + 4 of the depth: of A, for
/// rows g and g + 8 in turn, and of B, for column g. Its sums are columns 2 t and 2 t + 1 of those two rows.
void multiply(const Step& step, std::span<Thread> warp) {
  const std::vector<const Node*>& operands = step.value->operands;
  const DType dtype = operands[0]->source.dtype();
  const int in_word = 4 / static_cast<int>(runtime::size_of(dtype));
  const auto fragments = [&](const Node& operand) {
    std::vector<std::vector<Value>> values(warp.size());
    for (size_t lane = 0; lane < warp.size(); ++lane) {
      for (int i = 0; i < operand.source.lanes(); ++i)
        values[lane].push_back(warp[lane].evaluate(operand, i));
    }
    return values;
  };
  const auto a = fragments(*operands[0]);
  const auto b = fragments(*operands[1]);
  const auto c = fragments(*operands[2]);

  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const int column = lane % 4 * 2 + i % 2;
      Value poisoned = c[lane][i];
      double sum = factor_of(c[lane][i], is_float(dtype) ? DType::F64 : DType::I32);
      for (int k = 0; k < 4 * operands[1]->source.lanes(); ++k) {
        const int word = k / in_word;
        const Value left = a[lane / 4 * 4 + word % 4][(word / 4 * 2 + i / 2) * in_word + k % in_word];
        const Value right = b[column * 4 + word % 4][word / 4 * in_word + k % in_word];
        if (poisoned.poison == 0) poisoned = left.poison != 0 ? left : right;
        sum += factor_of(left, dtype) * factor_of(right, dtype);
      }
      if (poisoned.poison != 0) {
        warp[lane].slots[step.slot + i] = poisoned;
      } else {
        warp[lane].slots[step.slot + i] = {is_float(dtype)
                                               ? std::bit_cast<int64_t>(double{static_cast<float>(sum)})
                                               : static_cast<int32_t>(static_cast<int64_t>(sum))};
      }
    }
  }
}

}  // namespace

void exchange(const Step& step, std::span<Thread> warp) {
  const Op op = step.value->source.op();
  (op == Op::ShuffleXor ? shuffle : op == Op::LoadMatrices ? load_matrices : multiply)(step, warp);
}

}  // namespace ingot::tir::interpreter
