// Shared memory serves a line of eight 16-byte pieces at once, if they all have different places in their
// lines. The eight rows of a matrix are a power of two apart, and so share a place. Each line is therefore
// rotated, by the bits of its address that tell those rows apart. Whole lines are still written with no
// conflict, and no memory goes to padding.

#include <algorithm>
#include <bit>

#include "tir/lower/gpu/kernel.h"
#include "tir/lower/gpu/passes.h"

namespace ingot::tir {
namespace {

constexpr int64_t kPiecesInLine = 8;

int64_t piece_length(const Buffer& tile) { return kPieceBytes / static_cast<int64_t>(size_of(tile->dtype)); }

/// A bit of a piece's number, and how many places it rotates the line by.
struct Turn {
  int64_t bit;
  int64_t places;
};
using Swizzle = std::vector<Turn>;

/// `start` is where a thread's row starts. Gives nothing unless each bit of the thread moves that by a power
/// of two.
Swizzle swizzle_for(const Buffer& tile, const Expr& start, const Var& thread) {
  const auto start_in = [&](int64_t lane) {
    return rewrite(start, [&](const Expr& part) {
      return part == thread ? Expr(lane) : part.is(Op::Variable) ? like(part, 0) : part;
    });
  };
  std::vector<int64_t> free_places{1, 2, 4};
  Swizzle swizzle;
  for (const int64_t lane : {1, 2, 4}) {
    const Expr step = simplify(floor_div(start_in(lane) - start_in(0), piece_length(tile)));
    if (!step.is_integer() || !std::has_single_bit(static_cast<uint64_t>(step.integer()))) return {};
    if (step.integer() >= kPiecesInLine) swizzle.push_back({step.integer()});
    std::erase(free_places, step.integer());
  }
  for (size_t i = 0; i < swizzle.size(); ++i) swizzle[i].places = free_places[i];
  return swizzle;
}

/// Whether the tile is whole lines, and no access to it reaches over two pieces.
bool can_swizzle(const Buffer& tile, const Stmt& kernel) {
  const int64_t piece = piece_length(tile);
  const auto is_in_one_piece = [&](const Access& access) {
    const Expr& index = access.indices[0];
    if (access.buffer != tile) return true;
    return access.kind != Access::Kind::Address &&
           (index.lanes() == 1 ||
            (index.is(Op::Ramp) && index.operand(1).is_integer(1) && piece % index.lanes() == 0 &&
             Polynomial(index.operand(0)).divide_exactly(index.lanes())));
  };
  return tile->scope == "shared" && tile->shape[0].integer() % (piece * kPiecesInLine) == 0 &&
         std::ranges::all_of(accesses_of(kernel), is_in_one_piece);
}

class Swizzler {
 public:
  explicit Swizzler(const Stmt& kernel) {
    visit_with_threads(kernel, [&](const Stmt& statement, const ThreadLoops& threads) {
      const auto* let = statement.as<Let>();
      if (let == nullptr || !let->value.is(Op::LoadMatrices) || !threads[0]) return;
      const Expr& rows = let->value.operand(0);
      if (!rows.is(Op::Load) || !rows.operand(0).is(Op::Ramp) || swizzles_.contains(rows.buffer())) return;
      Swizzle& swizzle = swizzles_[rows.buffer()];
      if (can_swizzle(rows.buffer(), kernel))
        swizzle = swizzle_for(rows.buffer(), rows.operand(0).operand(0), threads[0]);
    });
  }

  Stmt run(const Stmt& statement) {
    if (swizzles_.empty()) return statement;
    const Analyzer::Scope scope(analyzer_);
    if (const auto* loop = statement.as<For>()) analyzer_.bind(loop->var, loop->extent);
    const Stmt result = map_children(
        statement, [&](const Stmt& child) { return run(child); },
        [&](const Expr& expr) { return rewrite(expr, std::bind_front(&Swizzler::move_load, this)); });
    if (result.as<Store>() == nullptr) return result;
    Store store = *result.as<Store>();
    store.indices[0] = moved(store.buffer, store.indices[0]);
    return store;
  }

 private:
  Expr move_load(const Expr& expr) const {
    if (!expr->buffer || !swizzles_.contains(expr.buffer())) return expr;
    std::vector<Expr> operands = expr.operands();
    operands[0] = moved(expr.buffer(), operands[0]);
    return with_operands(expr, std::move(operands));
  }

  Expr moved(const Buffer& tile, const Expr& index) const {
    const auto found = swizzles_.find(tile);
    if (found == swizzles_.end() || found->second.empty()) return index;
    if (index.is(Op::Ramp)) return with_operands(index, {moved(tile, index.operand(0)), index.operand(1)});
    const int64_t piece = piece_length(tile);
    const int64_t line = piece * kPiecesInLine;
    Expr turned = index;
    for (const auto [bit, places] : found->second)
      turned = turned + floor_mod(floor_div(index, bit * piece), 2) * (places * piece);
    return analyzer_.simplify(floor_div(index, line) * line + floor_mod(turned, line));
  }

  std::unordered_map<Buffer, Swizzle> swizzles_;
  Analyzer analyzer_;
};

}  // namespace

Function swizzle_tiles(const Function& function) {
  return map_kernels(function, [](const Stmt& kernel) { return Swizzler(kernel).run(kernel); });
}

}  // namespace ingot::tir
