#include "tir/ir/update.h"

#include <algorithm>

#include "tir/ir/traverse.h"

namespace ingot::tir {

Expr identity_of(Op op, DType dtype) {
  switch (op) {
    case Op::Add:
    case Op::Or:
    case Op::Xor: return constant(dtype, 0);
    case Op::Mul: return constant(dtype, 1);
    case Op::And: return integer_constant(dtype, -1);
    case Op::Min: return highest(dtype);
    case Op::Max: return lowest(dtype);
    default: return {};
  }
}

std::optional<Update> as_update(const Store& store) {
  const Expr& value = store.value;
  const Expr identity = identity_of(value.op(), value.dtype());
  if (!identity) return std::nullopt;
  const Expr current = store.buffer(store.indices);
  const size_t side = value.operand(0) == current ? 0 : 1;
  const Expr& term = value.operand(1 - side);
  if (value.operand(side) != current ||
      std::ranges::count(accesses_of(term), store.buffer, &Access::buffer) != 0) {
    return std::nullopt;
  }
  return Update{value.op(), term, identity};
}

}  // namespace ingot::tir
