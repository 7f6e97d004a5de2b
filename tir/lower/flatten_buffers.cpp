#include "tir/ir/traverse.h"
#include "tir/lower/passes.h"

namespace ingot::tir {
namespace {

Expr position_of(const Buffer& buffer, const std::vector<Expr>& indices) {
  if (buffer->strides.empty()) return flatten_index(indices, buffer->shape);
  Expr position = 0;
  for (size_t i = 0; i < indices.size(); ++i) position = position + indices[i] * buffer->strides[i];
  return position;
}

Expr length_of(const Buffer& buffer) {
  return simplify(buffer->strides.empty() ? product(buffer->shape) : buffer->shape[0] * buffer->strides[0]);
}

}  // namespace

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
    const auto* allocate = statement.as<Allocate>();
    return allocate ? Allocate{flattened(allocate->buffer), allocate->body} : statement;
  });
  return result;
}

}  // namespace ingot::tir
