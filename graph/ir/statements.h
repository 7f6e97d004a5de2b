#pragma once

// Loop-level code, for the operators that `Definition::procedure` defines.

#include "graph/ir/operator.h"
#include "tir/arith/analyzer.h"

namespace ingot::graph {

using tir::sequence;
using tir::Stmt;

inline Stmt store(const Buffer& buffer, Indices indices, const Expr& value) {
  return tir::Store{buffer, std::move(indices), simplify(cast(buffer->dtype, value))};
}

inline Stmt when(const Expr& condition, Stmt then) { return tir::If{condition, std::move(then), {}}; }

/// Evaluates `value` once, before `body` can change what it reads.
inline Stmt let(std::string name, const Expr& value, const std::function<Stmt(const Expr&)>& body) {
  const tir::Var variable(std::move(name), value.type());
  return tir::Let{variable, value, body(variable)};
}

inline Stmt loop_as(tir::LoopKind kind, std::string name, const Expr& extent,
                    const std::function<Stmt(const Expr&)>& body) {
  const tir::Var variable(std::move(name));
  return tir::For{variable, extent, body(variable), kind};
}

inline Stmt loop(std::string name, const Expr& extent, const std::function<Stmt(const Expr&)>& body) {
  return loop_as(tir::LoopKind::Serial, std::move(name), extent, body);
}

/// Visits the indices of a shape in row-major order.
inline Stmt loops(const Shape& shape, const std::function<Stmt(const Indices&)>& body) {
  Indices indices;
  for (size_t i = 0; i < shape.size(); ++i) indices.push_back(tir::Var("i" + std::to_string(i)));
  Stmt nest = body(indices);
  for (size_t i = shape.size(); i-- > 0;) nest = tir::For{tir::Var::from(indices[i]), shape[i], nest};
  return nest;
}

/// A scalar that a procedure can change.
struct Cell {
  Expr get() const { return buffer({}); }
  Stmt set(const Expr& value) const { return store(buffer, {}, value); }

  Buffer buffer;
};

inline Stmt with_cell(std::string name, const Expr& initial, const std::function<Stmt(const Cell&)>& body) {
  const Cell cell{Buffer(std::move(name), initial.dtype(), {}, "local")};
  return tir::Allocate{cell.buffer, sequence({cell.set(initial), body(cell)})};
}

}  // namespace ingot::graph
