// Whether a read takes only what the same iteration has written.

#include <algorithm>
#include <cmath>
#include <map>

#include "tir/arith/estimate.h"
#include "tir/lower/temporaries/uses.h"

namespace ingot::tir::temporaries {
namespace {

bool is_plain(const Expr& index) { return !index->touches_data && index.lanes() == 1; }

/// Guesses values of the unknowns at which `indices` are `element`, by reading each index as a number in a
/// mixed radix. The caller checks the guess.
Substitution solve(const std::vector<Expr>& indices, const std::vector<Expr>& element,
                   const std::vector<Var>& unknowns) {
  struct Digit {
    Var unknown;
    Expr stride;
  };
  Substitution values;
  for (size_t dimension = 0; dimension < indices.size(); ++dimension) {
    Expr base = substitute(indices[dimension], values);
    std::multimap<double, Digit, std::greater<>> digits;  // The largest stride first.
    for (const Var& unknown : unknowns) {
      const std::optional<Linear> line = as_linear(base, unknown);
      if (!line || line->stride.is_integer(0)) continue;
      digits.emplace(std::abs(static_cast<double>(estimate(line->stride))), Digit{unknown, line->stride});
      base = line->base;
    }
    Expr rest = element[dimension] - base;
    for (const auto& [magnitude, digit] : digits) {
      values[digit.unknown] = floor_div(rest, digit.stride);
      rest = floor_mod(rest, digit.stride);
    }
  }
  for (const Var& unknown : unknowns) values.try_emplace(unknown, 0);
  return values;
}

/// Conditions under which `write` has stored to `element` by the time of `read`, in the same iteration of
/// their outermost `depth` loops.
std::vector<Expr> conditions_for(const Use& write, const Use& read, const std::vector<Expr>& element,
                                 size_t depth) {
  const size_t shared = shared_depth(write, read);
  // The write may come in another iteration of the other loops, so it gets variables of its own for them.
  Substitution own;
  std::vector<Var> unknowns;
  for (const For* loop : std::span(write.loops).subspan(depth))
    own[loop->var] = unknowns.emplace_back(loop->var.name());
  for (const Var& let : write.lets) {
    if (depth < shared || std::ranges::count(read.lets, let) == 0) own[let] = Var(let.name(), let.type());
  }
  const Substitution values = solve(substitute(write.indices, own), element, unknowns);
  const auto at_write = [&](const Expr& expr) { return substitute(substitute(expr, own), values); };

  std::vector<Expr> conditions;
  for (size_t i = depth; i < write.loops.size(); ++i) {
    const For& loop = *write.loops[i];
    conditions.push_back(at_write(loop.var >= 0));
    conditions.push_back(at_write(loop.var < loop.extent));
    if (i < shared) conditions.push_back(at_write(loop.var) <= loop.var);
  }
  for (size_t i = 0; i < element.size(); ++i) {
    conditions.push_back(at_write(write.indices[i]) <= element[i]);
    conditions.push_back(at_write(write.indices[i]) >= element[i]);
  }
  for (const Expr& guard : write.guards) {
    // A branch around both was taken, even if it depends on data.
    if (depth < shared || std::ranges::count(read.guards, guard.get(), &Expr::get) == 0)
      conditions.push_back(at_write(guard));
  }
  return conditions;
}

}  // namespace

bool is_within_box(const Buffer& buffer, const Use& read, std::span<const Use> earlier, size_t depth) {
  const Analyzer inside = around(read);
  std::vector<Use> writes;
  for (const Use& use : earlier) {
    if (use.kind == Access::Kind::Address) return true;
    // A guard on the inner loops trims the box. Any other may switch the write off for a whole iteration.
    const auto lets_through = [&](const Expr& guard) {
      const auto trims = [&](const For* loop) { return uses(guard, loop->var); };
      return std::ranges::any_of(std::span(use.loops).subspan(depth), trims) ||
             std::ranges::count(read.guards, guard) != 0 || inside.can_prove(guard);
    };
    const bool is_placed =
        std::ranges::none_of(use.indices, [](const Expr& index) { return index->touches_data; });
    if (use.kind == Access::Kind::Write && is_placed && std::ranges::all_of(use.guards, lets_through)) {
      if (use.indices == read.indices && use.loops == read.loops) return true;
      writes.push_back(use);
    }
  }
  const Analyzer outside = within_loops(read, depth);
  for (size_t dimension = 0; dimension < buffer.rank(); ++dimension) {
    const Expr& index = read.indices[dimension];
    const std::optional<Interval> box = touched(buffer, writes, dimension, depth, outside);
    if (!box || !inside.can_prove((box->min <= 0) | (box->min <= index)) ||
        !inside.can_prove((buffer->shape[dimension] - 1 <= box->max) | (index <= box->max))) {
      return false;
    }
  }
  return !writes.empty();
}

bool is_proven_supplied(const Buffer& buffer, const Use& read, std::span<const Use> earlier, size_t depth) {
  Analyzer inside = around(read);
  std::vector<Expr> element = read.indices;
  for (size_t i = 0; i < element.size(); ++i) {
    if (!is_plain(element[i])) element[i] = Var("index");
    // A program never reads out of bounds, whatever guards the read.
    inside.assume((element[i] >= 0) & (element[i] < buffer->shape[i]));
  }
  const auto is_written_by = [&](const Use& write, size_t fixed_loops) {
    std::vector<Expr> open = conditions_for(write, read, element, fixed_loops);
    std::erase_if(open, [&](const Expr& condition) { return inside.can_prove(condition); });
    // The other writes need only cover the cases that this one leaves.
    if (open.size() == 1) inside.assume(~open[0]);
    return open.empty();
  };
  return std::ranges::any_of(earlier, [&](const Use& write) {
    if (write.kind != Access::Kind::Write || !std::ranges::all_of(write.indices, is_plain)) return false;
    const size_t shared = shared_depth(write, read);
    return is_written_by(write, shared) || (depth < shared && is_written_by(write, depth));
  });
}

}  // namespace ingot::tir::temporaries
