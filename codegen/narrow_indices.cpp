#include "codegen/narrow_indices.h"

#include <algorithm>

#include "tir/ir/traverse.h"

namespace ingot::codegen {
namespace {

using tir::Expr;
using tir::Op;

/// Whether the low bits of the result follow from the low bits of the operands.
bool can_narrow(const Expr& index, const tir::Analyzer& analyzer) {
  const auto fits = [&](const Expr& operand) { return fits_32_bits(operand, analyzer); };
  const auto is_natural = [&](const Expr& operand) {
    return fits(operand) && analyzer.bounds(operand).min >= 0;
  };
  switch (index.op()) {
    case Op::Add:
    case Op::Sub:
    case Op::Mul: return true;
    case Op::Min:
    case Op::Max: return std::ranges::all_of(index.operands(), fits);
    case Op::FloorDiv:
    case Op::FloorMod: return std::ranges::all_of(index.operands(), is_natural);
    default: return false;
  }
}

/// The low 32 bits, as an i32.
Expr low_bits(const Expr& index, const tir::Analyzer& analyzer) {
  if (index.is_integer()) return tir::integer_constant(DType::I32, index.integer());
  if (!can_narrow(index, analyzer)) return tir::cast(DType::I32, index);
  const DType dtype = index.is(Op::FloorDiv) || index.is(Op::FloorMod) ? DType::U32 : DType::I32;
  return tir::cast(DType::I32, tir::map_operands(index, [&](const Expr& operand) {
                     return tir::cast(dtype, low_bits(operand, analyzer));
                   }));
}

}  // namespace

bool fits_32_bits(const Expr& index, const tir::Analyzer& analyzer) {
  if (index.type() != DType::I64 || index->touches_data) return false;
  const tir::Bounds bounds = analyzer.bounds(index);
  return bounds.min >= INT32_MIN && bounds.max <= INT32_MAX;
}

Expr narrow_index(const Expr& index, const tir::Analyzer& analyzer) {
  if (index.operands().empty() || !fits_32_bits(index, analyzer) || !can_narrow(index, analyzer)) return {};
  return tir::cast(DType::I64, low_bits(index, analyzer));
}

}  // namespace ingot::codegen
