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

/// As many elements as suit the vectors of any target.
inline constexpr int64_t kLanes = 16;

/// One vector's worth of iterations, which must be independent but for a sum, a minimum or a maximum.
inline Stmt lanes(const std::function<Stmt(const Expr&)>& body) {
  return loop_as(tir::LoopKind::Vectorized, "lane", kLanes, body);
}

/// Like `loops`, for iterations that `lanes` could take along the last axis.
inline Stmt vector_loops(const Shape& shape, const std::function<Stmt(const Indices&)>& body) {
  if (shape.empty() || (shape.back().is_integer() && shape.back().integer() < kLanes / 4))
    return loops(shape, body);
  return loops({shape.begin(), shape.end() - 1}, [&](Indices at) -> Stmt {
    const tir::Var vector("vector");
    const Stmt step = lanes([&](const Expr& lane) {
      at.push_back(vector * kLanes + lane);
      return when(at.back() < shape.back(), body(at));
    });
    return tir::For{.var = vector,
                    .extent = tir::ceil_div(shape.back(), kLanes),
                    .body = step,
                    .annotations = {{tir::kPeelAnnotation, "true"}}};
  });
}

/// Gives `body` an uninitialised buffer of its own.
inline Stmt with_buffer(std::string name, DType dtype, const Shape& shape,
                        const std::function<Stmt(const Buffer&)>& body) {
  const Buffer buffer(std::move(name), dtype, tir::simplify(shape));
  return tir::Allocate{buffer, body(buffer)};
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
