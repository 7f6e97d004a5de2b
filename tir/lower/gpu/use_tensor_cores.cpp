// In `mma.sync`, the thread in group g (lane / 4) at place t (lane % 4) has the sums of two rows that go with
// g and two columns that go with t. Nothing says which rows and columns those must be, so any nest will do in
// which the left operand depends on g but not t, and the right one on t but not g.

#include <algorithm>
#include <charconv>

#include "tir/ir/hints.h"
#include "tir/ir/update.h"
#include "tir/lower/gpu/kernel.h"
#include "tir/lower/gpu/passes.h"
#include "tir/lower/passes.h"
#include "tir/target/instructions.h"

namespace ingot::tir {
namespace {

constexpr int64_t kGroups = 8;
constexpr int kGroupSize = 4;
constexpr int64_t kMatricesInLoad = 4;

Stmt loop_of(LoopKind kind, const std::string& name, int64_t extent,
             const std::function<Stmt(const Expr&)>& body) {
  const Var variable(name);
  return For{variable, extent, body(variable), kind};
}
Stmt unrolled(const std::string& name, int64_t extent, const std::function<Stmt(const Expr&)>& body) {
  return loop_of(LoopKind::Unrolled, name, extent, body);
}
Stmt in_lanes(int64_t extent, const std::function<Stmt(const Expr&)>& body) {
  return loop_of(LoopKind::Vectorized, "lane", extent, body);
}

/// One marked nest, `for k, row, column { sum += left * right }`.
class WarpProduct {
 public:
  /// `thread` is the loop on threadIdx.x, and `guards` are the conditions that lead from there to the nest.
  WarpProduct(const For& depth, const For* thread, const std::vector<Expr>& guards, Analyzer analyzer)
      : depth_(depth), analyzer_(std::move(analyzer)) {
    if (thread == nullptr || thread->extent.integer() % kWarpSize != 0)
      refuse("threadIdx.x must run over whole warps");
    thread_ = thread->var;
    analyzer_.bind(warp_, thread->extent.integer() / kWarpSize);
    analyzer_.bind(group_, kGroups);
    analyzer_.bind(place_, kGroupSize);
    for (const Expr& guard : guards) {
      const Expr condition = by_lane(guard);
      if (uses(condition, group_) || uses(condition, place_) || condition->touches_data)
        refuse("a condition around it is not the same for all threads of a warp");
    }
    match_product(match_loops());
  }

  Stmt run() const {
    const Operand left = operand("left_fragments", left_, instruction_.left_fragment(), rows_,
                                 [&](const Expr& pair, const Expr& line_group, const Expr& line) {
                                   return Substitution{{group_, line}, {rows_.var, pair * 2 + line_group}};
                                 });
    // Column g of an `mma` is the column that the threads at place g / 2 have as their first or second.
    const Operand right = operand("right_fragments", right_, instruction_.right_fragment(), columns_,
                                  [&](const Expr& pair, const Expr&, const Expr& line) {
                                    return Substitution{{place_, floor_div(line, 2)},
                                                        {columns_.var, pair * 2 + floor_mod(line, 2)}};
                                  });
    const Stmt multiply = unrolled("step", steps(), [&](const Expr& step) {
      return unrolled("rows", left.pairs, [&](const Expr& rows) {
        return unrolled("columns", right.pairs, [&](const Expr& columns) {
          return one_mma(left.fragment(step, rows), right.fragment(step, columns), rows * 2, columns * 2);
        });
      });
    });
    return Allocate{left.registers, Allocate{right.registers, sequence({left.load, right.load, multiply})}};
  }

 private:
  /// The registers of one factor, for every `mma` of the nest.
  struct Operand {
    Expr fragment(const Expr& step, const Expr& pair) const {
      return registers({ramp((step * pairs + pair) * fragment_lanes, 1, fragment_lanes)});
    }

    Buffer registers;
    Stmt load;
    /// Of the thread's rows or columns.
    int64_t pairs;
    int fragment_lanes;
  };
  using LineAt = std::function<Substitution(const Expr& pair, const Expr& line_group, const Expr& line)>;

  int64_t steps() const { return depth_.extent.integer() / instruction_.depth; }

  Operand operand(const std::string& name, const Expr& factor, const Fragment& fragment, const For& lines,
                  const LineAt& line_at) const {
    const auto in_piece = static_cast<int>(kPieceBytes / size_of(factor.dtype()));
    const int in_word = in_piece / kGroupSize;
    const int64_t pairs = lines.extent.integer() / 2;
    const int64_t matrices = steps() * pairs * fragment.registers();
    const auto element = [&](const Expr& matrix, const Expr& line, const Expr& k) {
      const Expr own = floor_mod(matrix, fragment.registers());
      const Expr mma = floor_div(matrix, fragment.registers());
      Substitution at = line_at(floor_mod(mma, pairs), fragment.line_group_of(own), line);
      at[depth_.var] = floor_div(mma, pairs) * instruction_.depth + fragment.piece_of(own) * in_piece + k;
      at[warp_] = floor_div(thread_, kWarpSize);
      return substitute(factor, at);
    };

    const int64_t loads = (matrices + kMatricesInLoad - 1) / kMatricesInLoad;
    Operand result{
        Buffer(name, factor.dtype(), {loads * in_piece}, "local"), {}, pairs, fragment.registers() * in_word};
    if (has_whole_pieces(factor, in_piece)) {
      result.load = unrolled("load", loads, [&](const Expr& load) {
        const Expr lane = floor_mod(thread_, kWarpSize);
        const Expr matrix = floor_mod(load * kMatricesInLoad + floor_div(lane, Fragment::kLines), matrices);
        const Expr start = element(matrix, floor_mod(thread_, Fragment::kLines), 0).operand(0);
        const Var words("words", {factor.dtype(), in_piece});
        return Let{words, apply(Op::LoadMatrices, {factor.buffer()({ramp(start, 1, in_piece)})}),
                   Store{result.registers, {ramp(load * in_piece, 1, in_piece)}, words}};
      });
    } else {
      result.load = unrolled("matrix", matrices, [&](const Expr& matrix) {
        return in_lanes(in_word, [&](const Expr& k) {
          return Store{
              result.registers, {matrix * in_word + k}, element(matrix, group(), place() * in_word + k)};
        });
      });
    }
    return result;
  }

  /// Whether the factor lies in shared memory, in aligned runs along the depth.
  bool has_whole_pieces(const Expr& factor, int in_piece) const {
    const std::optional<Linear> run = as_linear(factor.operand(0), depth_.var);
    return factor.buffer()->scope == "shared" && run && run->stride.is_integer(1) &&
           Polynomial(run->base).divide_exactly(in_piece);
  }

  [[noreturn]] void refuse(std::string_view reason) const {
    throw Error("loop \"{}\" cannot run on tensor cores: {}", depth_.var.name(), reason);
  }

  Expr group() const { return floor_mod(floor_div(thread_, kGroupSize), kGroups); }
  Expr place() const { return floor_mod(thread_, kGroupSize); }
  Expr by_lane(const Expr& expr) const {
    return analyzer_.simplify(
        substitute(expr, {{thread_, warp_ * kWarpSize + group_ * kGroupSize + place_}}));
  }

  /// Returns the depth of an `mma`.
  int64_t match_loops() {
    const auto* rows = depth_.body.as<For>();
    const auto* columns = rows != nullptr ? rows->body.as<For>() : nullptr;
    if (columns == nullptr || !columns->body.as<Store>())
      refuse("it must hold a loop over rows, in that one over columns, and in that one store with no guard");
    rows_ = *rows;
    columns_ = *columns;
    const std::string& value = depth_.annotations.at(hint::kTensorCores);
    int64_t mma_depth = 0;
    std::from_chars(value.data(), value.data() + value.size(), mma_depth);
    if (mma_depth != 8 && mma_depth != 16 && mma_depth != 32)
      refuse("the depth of an mma is 8 or 16, or 32 for bytes");
    const auto require_multiple = [&](const For& loop, int64_t factor) {
      if (!loop.extent.is_integer() || loop.extent.integer() % factor != 0)
        refuse(
            fmt::format("the extent of \"{}\" must be a constant multiple of {}", loop.var.name(), factor));
      analyzer_.bind(loop.var, loop.extent);
    };
    require_multiple(depth_, mma_depth);
    require_multiple(rows_, 2);
    require_multiple(columns_, 2);
    return mma_depth;
  }

  void match_product(int64_t mma_depth) {
    const Store& store = *columns_.body.as<Store>();
    const std::optional<Update> update = as_update(store);
    sum_ = store.buffer(store.indices);
    if (!update || update->op != Op::Add || !update->term.is(Op::Mul) || size_of(sum_.dtype()) != 4 ||
        !is_thread_private(store.buffer) || uses(sum_, depth_.var) || !uses(sum_, rows_.var) ||
        !uses(sum_, columns_.var)) {
      refuse("it must add a product to a local f32 or i32 for each row and column");
    }
    const auto element_of = [&](size_t index) {
      const Expr& factor = update->term.operand(index);
      const Expr element = factor.is(Op::Cast) ? factor.operand(0) : factor;
      if (!element.is(Op::Load) || is_thread_private(element.buffer()) || element.operand(0)->touches_data)
        refuse("each factor must be an element in shared or main memory");
      return by_lane(element);
    };
    left_ = element_of(0);
    right_ = element_of(1);
    const std::optional<MatrixInstruction> found = find_mma(left_.dtype(), right_.dtype(), mma_depth);
    if (!found || sum_.dtype() != (is_float(left_.dtype()) ? DType::F32 : DType::I32))
      refuse("the factors must both be f16, bf16, f32 or bytes, and suit the depth and the sums");
    instruction_ = *found;
    if (uses(left_, place_) || uses(left_, columns_.var) || uses(right_, group_) || uses(right_, rows_.var))
      refuse(
          "the left factor may not depend on the column or on lane % 4, nor the right one on the row or on "
          "lane / 4");
  }

  /// Updates the sums of two rows and two columns.
  Stmt one_mma(const Expr& left, const Expr& right, const Expr& row, const Expr& column) const {
    const Buffer c("c", sum_.dtype(), {4}, "local");
    const auto sum_at = [&](const Expr& down, const Expr& across) {
      return substitute(sum_, {{rows_.var, row + down}, {columns_.var, column + across}});
    };
    const auto for_each_sum = [&](const std::function<Stmt(const Expr&, const Expr&)>& body) {
      return unrolled("down", 2, [&](const Expr& down) {
        return in_lanes(2, [&](const Expr& across) { return body(sum_at(down, across), down * 2 + across); });
      });
    };
    const Stmt gather_sums =
        for_each_sum([&](const Expr& sum, const Expr& index) { return Store{c, {index}, sum}; });
    const Stmt scatter_sums = for_each_sum(
        [&](const Expr& sum, const Expr& index) { return Store{sum.buffer(), sum.operands(), c({index})}; });
    const Var result("sums", {sum_.dtype(), 4});
    const Expr all_sums = ramp(0, 1, 4);
    const Stmt multiply =
        Let{result, apply(Op::Mma, {left, right, c({all_sums})}), Store{c, {all_sums}, result}};
    return Allocate{c, sequence({gather_sums, multiply, scatter_sums})};
  }

  const For& depth_;
  For rows_;
  For columns_;
  MatrixInstruction instruction_{};
  Analyzer analyzer_;
  Var thread_;
  const Var warp_{"warp"};
  const Var group_{"group"};
  const Var place_{"place"};
  /// Elements. The factors are in terms of the warp, group and place.
  Expr sum_;
  Expr left_;
  Expr right_;
};

class Finder {
 public:
  Stmt run(const Stmt& statement) {
    const Analyzer::Scope scope(analyzer_);
    const size_t outer_guards = guards_.size();
    if (const auto* loop = statement.as<For>()) {
      if (loop->annotations.contains(hint::kTensorCores))
        return WarpProduct(*loop, thread_, guards_, analyzer_).run();
      if (is_bound_to(*loop, GpuAxis::Level::Thread) && dimension_of(*loop) == 0) thread_ = loop;
      analyzer_.bind(loop->var, loop->extent);
      guards_.push_back(loop->extent);
    }
    if (const auto* branch = statement.as<If>()) guards_.push_back(branch->condition);
    if (const auto* let = statement.as<Let>()) guards_.push_back(let->value);
    const Stmt result = map_children(statement, [&](const Stmt& child) { return run(child); });
    guards_.resize(outer_guards);
    return result;
  }

 private:
  Analyzer analyzer_;
  const For* thread_ = nullptr;
  std::vector<Expr> guards_;
};

}  // namespace

Function use_tensor_cores(const Function& function) {
  return map_kernels(function, [](const Stmt& kernel) { return Finder().run(kernel); });
}

}  // namespace ingot::tir
