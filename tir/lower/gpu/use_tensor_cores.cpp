// In `mma.sync`, the thread in group g (lane / 4) at place t (lane % 4) has the sums of two rows that go with
// g and two columns that go with t. It supplies the t-th quarter of the depth for those rows, and for column
// g. Nothing says which rows, columns and steps of the depth those must be, so any nest will do in which the
// left operand depends on g but not t, and the right one on t but not g.

#include <algorithm>
#include <charconv>

#include "tir/ir/hints.h"
#include "tir/ir/update.h"
#include "tir/lower/gpu/kernel.h"
#include "tir/lower/gpu/passes.h"
#include "tir/lower/passes.h"

namespace ingot::tir {
namespace {

constexpr int64_t kGroups = 8;
constexpr int64_t kGroupSize = 4;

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
    match_loops();
    match_product();
  }

  Stmt run() const {
    const DType dtype = left_.dtype();
    const int64_t quarter = depth_.extent.integer() / kGroupSize;
    const Buffer lefts("left_fragments", dtype, {rows_.extent.integer() * quarter}, "local");
    const Buffer rights("right_fragments", dtype, {columns_.extent.integer() / 2 * quarter}, "local");
    const Stmt load_lefts = unrolled("row", rows_.extent.integer(), [&](const Expr& row) {
      return in_lanes(quarter, [&](const Expr& k) {
        return Store{lefts,
                     {row * quarter + k},
                     by_thread(left_, {{rows_.var, row}, {depth_.var, place() * quarter + k}})};
      });
    });
    // Column g of an `mma` is the column that the threads at place g / 2 have as their first or second.
    const Stmt load_rights = unrolled("pair", columns_.extent.integer() / 2, [&](const Expr& pair) {
      return in_lanes(quarter, [&](const Expr& k) {
        const Substitution at{{place_, floor_div(group(), 2)},
                              {columns_.var, pair * 2 + floor_mod(group(), 2)},
                              {depth_.var, place() * quarter + k}};
        return Store{rights, {pair * quarter + k}, by_thread(right_, at)};
      });
    });
    const int64_t share = mma_depth_ / kGroupSize;
    const Stmt multiply = unrolled("step", quarter / share, [&](const Expr& step) {
      return unrolled("rows", rows_.extent.integer() / 2, [&](const Expr& rows) {
        return unrolled("pair", columns_.extent.integer() / 2, [&](const Expr& pair) {
          const auto left = [&](const Expr& row, const Expr& k) {
            return lefts({row * quarter + step * share + k});
          };
          return one_mma(left, rights({ramp(pair * quarter + step * share, 1, static_cast<int>(share))}),
                         rows * 2, pair * 2);
        });
      });
    });
    return Allocate{lefts, Allocate{rights, sequence({load_lefts, load_rights, multiply})}};
  }

 private:
  [[noreturn]] void refuse(std::string_view reason) const {
    throw Error("loop \"{}\" cannot run on tensor cores: {}", depth_.var.name(), reason);
  }

  Expr group() const { return floor_mod(floor_div(thread_, kGroupSize), kGroups); }
  Expr place() const { return floor_mod(thread_, kGroupSize); }
  Expr by_lane(const Expr& expr) const {
    return analyzer_.simplify(
        substitute(expr, {{thread_, warp_ * kWarpSize + group_ * kGroupSize + place_}}));
  }
  /// The reverse, with other values for some variables.
  Expr by_thread(const Expr& expr, Substitution values) const {
    values.insert({{warp_, floor_div(thread_, kWarpSize)}, {group_, group()}});
    return substitute(expr, values);
  }

  void match_loops() {
    const auto* rows = depth_.body.as<For>();
    const auto* columns = rows != nullptr ? rows->body.as<For>() : nullptr;
    if (columns == nullptr || !columns->body.as<Store>())
      refuse("it must hold a loop over rows, in that one over columns, and in that one store with no guard");
    rows_ = *rows;
    columns_ = *columns;
    const std::string& value = depth_.annotations.at(hint::kTensorCores);
    std::from_chars(value.data(), value.data() + value.size(), mma_depth_);
    if (mma_depth_ != 8 && mma_depth_ != 16) refuse("the depth of an mma is 8 or 16");
    const auto require_multiple = [&](const For& loop, int64_t factor) {
      if (!loop.extent.is_integer() || loop.extent.integer() % factor != 0)
        refuse(
            fmt::format("the extent of \"{}\" must be a constant multiple of {}", loop.var.name(), factor));
      analyzer_.bind(loop.var, loop.extent);
    };
    require_multiple(depth_, mma_depth_);
    require_multiple(rows_, 2);
    require_multiple(columns_, 2);
  }

  void match_product() {
    const Store& store = *columns_.body.as<Store>();
    const std::optional<Update> update = as_update(store);
    sum_ = store.buffer(store.indices);
    if (!update || update->op != Op::Add || !update->term.is(Op::Mul) || sum_.dtype() != DType::F32 ||
        !is_thread_private(store.buffer) || uses(sum_, depth_.var) || !uses(sum_, rows_.var) ||
        !uses(sum_, columns_.var)) {
      refuse("it must add a product to a local f32 for each row and column");
    }
    const auto operand = [&](size_t index) {
      const Expr& factor = update->term.operand(index);
      const Expr element = factor.is(Op::Cast) ? factor.operand(0) : factor;
      if (!element.is(Op::Load) || is_thread_private(element.buffer()) || element.operand(0)->touches_data)
        refuse("each factor must be an element in shared or main memory");
      return by_lane(element);
    };
    left_ = operand(0);
    right_ = operand(1);
    if (left_.dtype() != right_.dtype() || size_of(left_.dtype()) > 4)
      refuse("the factors must both be f16, bf16 or f32");
    if (uses(left_, place_) || uses(left_, columns_.var) || uses(right_, group_) || uses(right_, rows_.var))
      refuse(
          "the left factor may not depend on the column or on lane % 4, nor the right one on the row or on "
          "lane / 4");
  }

  /// Updates the sums of two rows and two columns. Registers take turns between the rows.
  Stmt one_mma(const std::function<Expr(const Expr&, const Expr&)>& left, const Expr& right, const Expr& row,
               const Expr& column) const {
    const auto in_register = static_cast<int64_t>(4 / size_of(left_.dtype()));
    const Buffer a("a", left_.dtype(), {2 * right.lanes()}, "local");
    const Buffer c("c", DType::F32, {4}, "local");
    const auto sum_at = [&](const Expr& down, const Expr& across) {
      return substitute(sum_, {{rows_.var, row + down}, {columns_.var, column + across}});
    };
    const Stmt gather_left = unrolled("register", 2 * right.lanes() / in_register, [&](const Expr& index) {
      return in_lanes(in_register, [&](const Expr& k) {
        return Store{a,
                     {index * in_register + k},
                     left(row + floor_mod(index, 2), floor_div(index, 2) * in_register + k)};
      });
    });
    const auto for_each_sum = [&](const std::function<Stmt(const Expr&, const Expr&)>& body) {
      return unrolled("down", 2, [&](const Expr& down) {
        return in_lanes(2, [&](const Expr& across) { return body(sum_at(down, across), down * 2 + across); });
      });
    };
    const Stmt gather_sums =
        for_each_sum([&](const Expr& sum, const Expr& index) { return Store{c, {index}, sum}; });
    const Stmt scatter_sums = for_each_sum(
        [&](const Expr& sum, const Expr& index) { return Store{sum.buffer(), sum.operands(), c({index})}; });
    const Var result("sums", {DType::F32, 4});
    const Expr all_sums = ramp(0, 1, 4);
    const Stmt multiply =
        Let{result, apply(Op::Mma, {a({ramp(0, 1, 2 * right.lanes())}), right, c({all_sums})}),
            Store{c, {all_sums}, result}};
    return Allocate{a, Allocate{c, sequence({gather_left, gather_sums, multiply, scatter_sums})}};
  }

  const For& depth_;
  For rows_;
  For columns_;
  int64_t mma_depth_ = 0;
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
