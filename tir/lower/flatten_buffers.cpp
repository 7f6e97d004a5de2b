#include "tir/ir/traverse.h"
#include "tir/lower/passes.h"

namespace ingot::tir {
namespace {

/// Empty for a dense buffer.
std::vector<Expr> strides_of(const Buffer& buffer) {
  if (buffer->alignments.empty()) return buffer->strides;
  std::vector<Expr> strides(buffer.rank(), 1);
  for (size_t i = buffer.rank() - 1; i-- > 0;) {
    strides[i] = strides[i + 1] * buffer->shape[i + 1];
    for (const auto& [dimension, factor, offset] : buffer->alignments) {
      if (dimension == i) strides[i] = simplify(strides[i] + floor_mod(offset - strides[i], factor));
    }
  }
  return strides;
}

Expr position_of(const Buffer& buffer, const std::vector<Expr>& indices) {
  const std::vector<Expr> strides = strides_of(buffer);
  if (strides.empty()) return flatten_index(indices, buffer->shape);
  Expr position = 0;
  for (size_t i = 0; i < indices.size(); ++i) position = position + indices[i] * strides[i];
  return position;
}

Expr length_of(const Buffer& buffer) {
  if (buffer->alignments.empty() && !buffer->strides.empty()) return span_of(buffer);
  const std::vector<Expr> strides = strides_of(buffer);
  return simplify(strides.empty() ? product(buffer->shape) : buffer->shape[0] * strides[0]);
}

/// Now that the layout of every buffer is settled, a call's distances are known and its effect has served.
Stmt settled(const Call& call) {
  return rewrite_exprs(Call{call.function, call.arguments}, [](const Expr& expr) {
    if (!is_distance(expr)) return expr;
    const std::vector<Expr>& ends = expr.operand(0).operands();
    return ends[0].operand(0) - ends[1].operand(0);
  });
}

}  // namespace

Expr span_of(const Buffer& buffer) {
  // The first stride need not be the largest.
  Expr end = 1;
  for (size_t i = 0; i < buffer.rank(); ++i) end = end + (buffer->shape[i] - 1) * buffer->strides[i];
  return simplify(maximum(buffer->shape[0] * buffer->strides[0], end));
}

Function flatten_buffers(const Function& function) {
  std::unordered_map<Buffer, Buffer> flat;
  const auto flattened = [&](const Buffer& buffer) {
    Buffer& result = flat[buffer];
    if (!result) result = Buffer(buffer->name, buffer->dtype, {length_of(buffer)}, buffer->scope);
    return result;
  };
  Function result = function;
  for (Buffer& buffer : result.parameters) buffer = flattened(buffer);
  for (Buffer& buffer : result.temporaries) buffer = flattened(buffer);
  result.body = rewrite_accesses(function.body, [&](Access& access) {
    access.indices = {position_of(access.buffer, access.indices)};
    access.buffer = flattened(access.buffer);
  });
  result.body = rewrite(result.body, [&](const Stmt& statement) -> Stmt {
    if (const auto* call = statement.as<Call>()) return settled(*call);
    const auto* allocate = statement.as<Allocate>();
    return allocate ? Allocate{flattened(allocate->buffer), allocate->body} : statement;
  });
  return result;
}

}  // namespace ingot::tir
