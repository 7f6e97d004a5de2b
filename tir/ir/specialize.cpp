#include "tir/ir/specialize.h"

#include <algorithm>

#include "tir/arith/analyzer.h"
#include "tir/ir/limits.h"
#include "tir/ir/traverse.h"
#include "tir/text/printer.h"

namespace ingot::tir {
namespace {

/// A loop over `n - 3` is empty where n is 1, but no program may be written with an extent of -2.
Stmt with_empty_ranges(const Stmt& statement) {
  if (statement.as<For>()) {
    For loop = *statement.as<For>();
    loop.extent = without_negative_constant(loop.extent);
    return loop;
  }
  if (!statement.as<Block>()) return statement;
  Block block = *statement.as<Block>();
  for (Axis& axis : block.axes) axis.extent = without_negative_constant(axis.extent);
  return block;
}

}  // namespace

Function specialize(const Function& function, const SizeValues& values) {
  Function result = function;
  Substitution constants;
  for (const auto& [name, value] : values) {
    const auto size = std::ranges::find(result.sizes, name, &Var::name);
    if (size == result.sizes.end()) {
      throw Error("\"{}\" has no size \"{}\": its sizes are {}", function.name, name,
                  to_string(std::vector<Expr>(function.sizes.begin(), function.sizes.end())));
    }
    if (size->is_size() && (value < 0 || value > kLargestSize))
      throw Error("the size \"{}\" cannot be {}", name, value);
    constants[*size] = value;
    result.sizes.erase(size);
  }

  // Only what has become a constant is folded, so that the rest stays as its author wrote it.
  const ExprRewriter fold = [&](const Expr& expr) {
    if (const auto found = constants.find(expr); found != constants.end()) return found->second;
    const Expr changed = map_operands(expr, fold);
    const bool is_constant =
        !changed->touches_data &&
        std::ranges::all_of(changed.operands(), [](const Expr& operand) { return operand.is_integer(); });
    return changed.get() != expr.get() && is_constant ? simplify(changed) : changed;
  };
  std::unordered_map<Buffer, Buffer> buffers;
  const auto resize = [&](Buffer& buffer) {
    Buffer& resized = buffers[buffer];
    if (!resized) {
      BufferInfo info = *buffer;
      std::ranges::transform(info.shape, info.shape.begin(), fold);
      std::ranges::transform(info.strides, info.strides.begin(), fold);
      resized = Buffer(std::move(info));
    }
    buffer = resized;
  };
  std::ranges::for_each(result.parameters, resize);
  std::ranges::for_each(result.temporaries, resize);
  result.body = rewrite_accesses(result.body, [&](Access& access) { resize(access.buffer); });
  result.body = rewrite(result.body, [&](const Stmt& statement) -> Stmt {
    if (statement.as<Allocate>() == nullptr) return with_empty_ranges(map_children(statement, nullptr, fold));
    Allocate allocation = *statement.as<Allocate>();
    resize(allocation.buffer);
    return allocation;
  });
  if (const auto excess = find_excess(result)) throw Error("at these sizes, {}", *excess);
  return result;
}

}  // namespace ingot::tir
