#include "codegen/llvm/dot_grid.h"

#include <algorithm>

#include "codegen/llvm/cpu_emitter.h"
#include "codegen/llvm/dot_products.h"
#include "tir/ir/traverse.h"

namespace ingot::codegen {
namespace {

using tir::Expr;
using tir::Op;

struct Sum {
  Expr load;
  DotGrid::Words row;
  DotGrid::Words columns;
};

bool reads(const Expr& expr, const tir::Buffer& buffer) {
  return std::ranges::count(tir::accesses_of(expr), buffer, &tir::Access::buffer) != 0;
}

/// Adds the statement's term to its sum, if it is `sum += dot(row's word, columns' words)`.
bool take_term(const tir::Stmt& statement, const DotGrid& grid, std::vector<Sum>& sums) {
  const auto* store = statement.as<tir::Store>();
  if (store == nullptr || store->mask || !store->value.is(Op::Add)) return false;
  const Expr& index = store->indices[0];
  const Expr load = store->buffer(store->indices);
  const Expr& dot = store->value.operand(1);
  const int lanes = grid.instruction.rows * grid.instruction.columns;
  // Vectors at different multiples of their length are known not to overlap.
  const bool is_whole_vector = index.is(Op::Ramp) && index.lanes() == lanes &&
                               index.operand(1).is_integer(1) && index.operand(0).is_integer() &&
                               index.operand(0).integer() % lanes == 0;
  if (!is_whole_vector || store->value.operand(0) != load || !dot.is(grid.instruction.op) ||
      reads(dot, store->buffer) || (!sums.empty() && sums.front().load.buffer() != store->buffer))
    return false;
  const size_t side = dot.operand(0).is(Op::Broadcast) ? 0 : 1;
  if (!dot.operand(side).is(Op::Broadcast)) return false;
  auto sum = std::ranges::find(sums, load, &Sum::load);
  if (sum == sums.end()) sum = sums.insert(sum, {load});
  sum->row.push_back(dot.operand(side).operand(0));
  sum->columns.push_back(dot.operand(1 - side));
  return true;
}

size_t position_in(std::vector<DotGrid::Words>& known, const DotGrid::Words& words) {
  const size_t position = std::ranges::find(known, words) - known.begin();
  if (position == known.size()) known.push_back(words);
  return position;
}

std::optional<DotGrid> as_grid(const tir::For& loop, const tir::MatrixInstruction& instruction) {
  DotGrid grid{instruction, loop};
  std::vector<Sum> sums;
  for (const tir::Stmt& statement : tir::statements_of(loop.body)) {
    if (statement.as<tir::Prefetch>()) {
      grid.rest.push_back(statement);
    } else if (!take_term(statement, grid, sums)) {
      return std::nullopt;
    }
  }
  std::map<std::pair<size_t, size_t>, Expr> by_place;
  for (const Sum& sum : sums)
    by_place[{position_in(grid.rows, sum.row), position_in(grid.columns, sum.columns)}] = sum.load;
  const auto is_as_deep = [&](const Sum& sum) { return sum.row.size() == sums.front().row.size(); };
  const bool is_whole = std::ranges::all_of(sums, is_as_deep) && by_place.size() == sums.size() &&
                        sums.size() == grid.rows.size() * grid.columns.size();
  if (sums.empty() || !is_whole || grid.rows.size() < 2 || grid.rows.front().size() % 2 != 0)
    return std::nullopt;
  grid.sums.resize(grid.rows.size());
  for (const auto& [place, load] : by_place) grid.sums[place.first].push_back(load);
  if (grid.rows.size() % 2 == 0) return grid;
  for (const tir::Stmt& statement : tir::statements_of(loop.body)) {
    const auto* store = statement.as<tir::Store>();
    if (store != nullptr && std::ranges::count(grid.sums.back(), store->value.operand(0)) != 0)
      grid.rest.push_back(statement);
  }
  grid.rows.pop_back();
  grid.sums.pop_back();
  return grid;
}

tir::For with_two_steps(tir::For loop) {
  const auto step = [&](int64_t which) {
    return tir::substitute(loop.body, {{loop.var, loop.var * 2 + which}});
  };
  loop.body = tir::rewrite_accesses(tir::sequence({step(0), step(1)}), [](tir::Access& access) {
    if (access.indices[0].lanes() == 1) access.indices = tir::simplify(access.indices);
  });
  loop.extent = loop.extent.integer() / 2;
  return loop;
}

}  // namespace

std::optional<DotGrid> find_dot_grid(const tir::For& loop, const tir::Target& target) {
  for (const tir::MatrixInstruction& instruction : tir::instructions_of(target)) {
    if (instruction.rows != 2 || tir::contains<tir::For>(loop.body)) continue;
    if (std::optional<DotGrid> grid = as_grid(loop, instruction)) return grid;
    if (!loop.extent.is_integer() || loop.extent.integer() % 2 != 0) continue;
    if (std::optional<DotGrid> grid = as_grid(with_two_steps(loop), instruction)) return grid;
  }
  return std::nullopt;
}

/// During the loop, two rows' vectors of four sums are held as two squares of two by two.
void CpuEmitter::emit_dot_grid(const DotGrid& grid) {
  // The same shuffles turn rows into squares and squares into rows.
  static constexpr int kHalves[2][4] = {{0, 1, 4, 5}, {2, 3, 6, 7}};
  static constexpr int kColumnPairs[2][4] = {{0, 4, 1, 5}, {2, 6, 3, 7}};
  const auto exchange_halves = [&] {
    for (size_t row = 0; row < grid.rows.size(); row += 2) {
      for (size_t column = 0; column < grid.columns.size(); ++column) {
        const Values pair{value_of(grid.sums[row][column]), value_of(grid.sums[row + 1][column])};
        for (const size_t half : {0, 1})
          store_to(grid.sums[row + half][column],
                   builder_.CreateShuffleVector(pair[0], pair[1], kHalves[half]));
      }
    }
  };
  const auto two_words_of_two_rows = [&](size_t row, size_t word) {
    llvm::Value* both = llvm::PoisonValue::get(type_of({DType::U64, 2}));
    for (const size_t half : {0, 1}) {
      // LLVM makes one load of these.
      const auto wide = [&](size_t at) {
        return tir::cast(DType::U64, tir::reinterpret(DType::U32, grid.rows[row + half][at]));
      };
      both = builder_.CreateInsertElement(
          both, value_of(wide(word) | tir::apply(Op::ShiftLeft, {wide(word + 1), 32})), half);
    }
    return builder_.CreateBitCast(both, type_of({DType::I32, 4}));
  };
  exchange_halves();
  emit_loop(grid.loop, builder_.getInt64(0), value_of(grid.loop.extent), [&] {
    for (const tir::Stmt& statement : grid.rest) emit(statement);
    for (size_t word = 0; word < grid.rows.front().size(); word += 2) {
      Values lefts;
      for (size_t row = 0; row < grid.rows.size(); row += 2)
        lefts.push_back(two_words_of_two_rows(row, word));
      for (size_t column = 0; column < grid.columns.size(); ++column) {
        const Values words{value_of(grid.columns[column][word]), value_of(grid.columns[column][word + 1])};
        for (const size_t half : {0, 1}) {
          llvm::Value* right = builder_.CreateShuffleVector(words[0], words[1], kColumnPairs[half]);
          for (size_t pair = 0; pair < lefts.size(); ++pair) {
            const Expr& square = grid.sums[2 * pair + half][column];
            store_to(square,
                     emit_dot_instruction(builder_, grid.instruction, value_of(square), lefts[pair], right));
          }
        }
      }
    }
  });
  exchange_halves();
}

void CpuEmitter::store_to(const Expr& load, llvm::Value* value) {
  const tir::Var held("held", load.type());
  variables_[held] = value;
  emit_store({load.buffer(), load.operands(), held});
  variables_.erase(held);
}

}  // namespace ingot::codegen
