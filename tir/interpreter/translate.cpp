#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "tir/interpreter/program.h"
#include "tir/ir/gpu_axis.h"
#include "tir/ir/traverse.h"

namespace ingot::tir::interpreter {
namespace {

using Kind = Step::Kind;
using Level = GpuAxis::Level;

/// The blocks with an init in `statement`, leaving out those within other blocks.
void collect_reductions(const Stmt& statement, std::vector<const Block*>& blocks) {
  if (const auto* block = statement.as<Block>()) {
    if (block->init) blocks.push_back(block);
    return;
  }
  for_each_child(statement, [&](const Stmt& child) { collect_reductions(child, blocks); });
}

bool only_reduces(const Block& block, const Var& variable) {
  const For loop{variable};
  return drives(loop, block, AxisKind::Reduce) && !drives(loop, block, AxisKind::Spatial);
}

/// Whether a condition can tell apart two updates of one element.
bool guards_updates(const Block& block, const Expr& condition) {
  return std::ranges::any_of(variables_of(condition),
                             [&](const Var& loop) { return only_reduces(block, loop); });
}

std::vector<Expr> spatial(const Block& block, Expr Axis::* field) {
  std::vector<Expr> exprs;
  for (const Axis& axis : block.axes) {
    if (axis.kind == AxisKind::Spatial) exprs.push_back(axis.*field);
  }
  return exprs;
}

std::unordered_map<Buffer, size_t> count_accesses(const Stmt& statement) {
  std::unordered_map<Buffer, size_t> counts;
  for (const Access& access : accesses_of(statement)) ++counts[access.buffer];
  return counts;
}

Node::Form form_of(const Expr& expr) {
  using Form = Node::Form;
  const bool is_index = expr.dtype() == DType::I64;
  const bool is_single = expr.dtype() == DType::F32;
  switch (expr.op()) {
    case Op::Integer:
    case Op::Float: return Form::Constant;
    case Op::Variable: return expr.lanes() == 1 ? Form::Scalar : Form::Vector;
    case Op::Load: return Form::Load;
    case Op::Add: return is_index ? Form::AddIndices : is_single ? Form::AddFloats : Form::Other;
    case Op::Sub: return is_index ? Form::SubtractIndices : Form::Other;
    case Op::Mul: return is_index ? Form::MultiplyIndices : is_single ? Form::MultiplyFloats : Form::Other;
    default: return Form::Other;
  }
}

class Translator {
 public:
  explicit Translator(const Function& function) : function_(function) {}

  Program translate() {
    for (const Var& size : function_.sizes) bind(size);
    for (const Buffer& parameter : function_.parameters) plan(parameter);
    for (const Buffer& temporary : function_.temporaries) allocate(temporary);
    add(function_.body);
    emit({.kind = Kind::Stop});
    return std::move(program_);
  }

 private:
  size_t bind(const Var& variable, size_t extra_slots = 0) {
    const size_t slot = slots_[variable] = program_.slots;
    program_.slots += variable.lanes() + extra_slots;
    return slot;
  }

  /// Only what is hoisted to the start of a GPU block can lack a variable or a buffer.
  [[noreturn]] static void refuse_hoisted(const std::string& name) {
    throw Error("the number of threads and the size of shared memory may not depend on \"{}\"", name);
  }

  const Node* node(const Expr& expr) {
    if (!expr) return nullptr;
    Node result{.form = form_of(expr), .operands = nodes(expr.operands()), .source = expr};
    if (expr.is(Op::Variable)) {
      const auto found = slots_.find(expr);
      if (found == slots_.end()) refuse_hoisted(expr->name);
      result.number = static_cast<int64_t>(found->second);
    } else if (expr->buffer) {
      if (!buffers_.contains(expr.buffer())) refuse_hoisted(expr.buffer()->name);
      result.number = static_cast<int64_t>(buffers_.at(expr.buffer()));
    } else {
      result.number = expr.is(Op::Float) ? std::bit_cast<int64_t>(expr->number) : expr->integer;
    }
    return &program_.nodes.emplace_back(std::move(result));
  }

  std::vector<const Node*> nodes(const std::vector<Expr>& exprs) {
    std::vector<const Node*> result;
    for (const Expr& expr : exprs) result.push_back(node(expr));
    return result;
  }

  size_t emit(Step step) {
    step.loop = loop_;
    program_.steps.push_back(std::move(step));
    return program_.steps.size() - 1;
  }
  /// Makes a jump land on the next step.
  void land(size_t jump) { program_.steps[jump].target = program_.steps.size(); }

  template <typename Body>
  void when(const Expr& condition, Body body) {
    if (!condition || condition.is_integer(1)) return body();
    const size_t skip = emit({.kind = Kind::JumpUnless, .value = node(condition)});
    body();
    land(skip);
  }

  void assign(const Var& variable, const Expr& value) {
    if (is_warp_operation(value.op())) return exchange(variable, value);
    const Node* result = node(value);
    emit({.kind = Kind::Assign, .slot = bind(variable), .value = result});
  }

  /// Each thread works out its operands before it waits, so that any memory is read in its own turn.
  void exchange(const Var& variable, const Expr& operation) {
    if (!in_threads_) throw Error("{} needs a threadIdx loop around it", name_of(operation.op()));
    const Node* result = node(map_operands(operation, [&](const Expr& operand) -> Expr {
      if (operand.is_integer()) return operand;
      const Var ready("operand", operand.type());
      assign(ready, operand);
      return ready;
    }));
    emit({.kind = Kind::Exchange, .slot = bind(variable), .value = result});
  }

  size_t plan(const Buffer& buffer) {
    program_.buffers.push_back({buffer, nodes(buffer->shape), nodes(buffer->strides)});
    program_.buffers.back().is_per_thread = in_threads_;
    return buffers_[buffer] = program_.buffers.size() - 1;
  }
  void allocate(const Buffer& buffer) { emit({.kind = Kind::Allocate, .buffer = plan(buffer)}); }

  /// The temporaries that nothing outside `body` uses.
  std::vector<Buffer> temporaries_within(const Stmt& body) const {
    auto inside = count_accesses(body);
    auto everywhere = count_accesses(function_.body);
    std::vector<Buffer> result;
    for (const Buffer& temporary : function_.temporaries) {
      if (inside[temporary] == everywhere[temporary]) result.push_back(temporary);
    }
    return result;
  }

  void add(const Stmt& statement) {
    if (statement) std::visit([&](const auto& kind) { add_kind(kind); }, statement.get()->kind);
  }

  template <typename Body>
  void within(const For& loop, size_t slot, Body body) {
    program_.loops.push_back({loop.var.name(), slot, loop_});
    const int outer = std::exchange(loop_, static_cast<int>(program_.loops.size()) - 1);
    body();
    loop_ = outer;
    slots_.erase(loop.var);
  }

  template <typename Body>
  void repeat(const For& loop, Body body) {
    const size_t slot = bind(loop.var, 1);
    emit({.kind = Kind::Assign, .slot = slot, .value = node(-1)});
    emit({.kind = Kind::Assign, .slot = slot + 1, .value = node(loop.extent)});
    const size_t entry = emit({.kind = Kind::Jump});
    within(loop, slot, body);
    land(entry);
    emit({.kind = Kind::Repeat, .slot = slot, .target = entry + 1});
  }

  void add_kind(const For& loop) {
    std::vector<const Block*> blocks;
    collect_reductions(loop.body, blocks);
    std::vector<const Block*> begun;
    for (const Block* block : blocks) {
      if (!drives(loop, *block, AxisKind::Reduce)) continue;
      // A reduction begins anew each time that its outermost loop does.
      if (!visited_.contains(block)) {
        begin_reduction(*block);
        begun.push_back(block);
      }
      if (only_reduces(*block, loop.var) && (!loop.extent.is_integer() || loop.extent.is_integer(0))) {
        when(loop.extent <= 0, [&] { add_init_only(loop, *block); });
      }
    }
    add_loop(loop);
    for (const Block* block : begun) visited_.erase(block);
  }

  void add_loop(const For& loop) {
    const bool is_concurrent = loop.kind == LoopKind::Parallel || loop.kind == LoopKind::Bound;
    const bool waits = is_concurrent && contains<Barrier>(loop.body);
    if (is_bound_to(loop, Level::Thread)) {
      if (in_threads_) return add_thread_loop(loop);
      // Around blocks, threads are still to get their barriers from lowering, so they take turns.
      if (waits || !contains<Block>(loop.body)) return add_launch(loop);
    } else if (is_concurrent && !(in_threads_ && waits)) {
      return add_concurrent_loop(loop);
    }
    repeat(loop, [&] { add(loop.body); });
  }

  void add_concurrent_loop(const For& loop) {
    ++concurrent_depth_;
    for (const Buffer& temporary : temporaries_within(loop.body)) {
      if (!in_threads_) program_.buffers[buffers_.at(temporary)].private_depth = concurrent_depth_;
    }
    emit({.kind = Kind::Fork, .name = loop.var.name()});
    repeat(loop, [&] {
      emit({.kind = Kind::NextIteration});
      add(loop.body);
    });
    emit({.kind = Kind::Join});
    --concurrent_depth_;
  }

  void add_launch(const For& outermost) {
    std::vector<Expr> extents(GpuAxis::kDimensions, Expr(1));
    visit(Stmt(outermost), [&](const Stmt& part) {
      if (const auto* loop = part.as<For>(); loop != nullptr && is_bound_to(*loop, Level::Thread)) {
        extents[dimension_of(*loop)] = maximum(extents[dimension_of(*loop)], loop->extent);
      } else if (const auto* allocation = part.as<Allocate>()) {
        if (allocation->buffer->scope == "shared") allocate(allocation->buffer);
      }
    });
    const size_t launch = emit({.kind = Kind::Launch, .arguments = nodes(extents)});
    in_threads_ = true;
    for (const Buffer& temporary : temporaries_within(outermost.body)) {
      if (is_thread_private(temporary)) allocate(temporary);
    }
    add_thread_loop(outermost);
    in_threads_ = false;
    emit({.kind = Kind::Stop});
    land(launch);
  }

  /// Each thread runs the one iteration that is its own.
  void add_thread_loop(const For& loop) {
    const size_t slot = bind(loop.var);
    emit({.kind = Kind::ThreadIndex, .slot = slot, .target = static_cast<size_t>(dimension_of(loop))});
    when(loop.var < loop.extent, [&] { within(loop, slot, [&] { add(loop.body); }); });
  }

  void begin_reduction(const Block& block) {
    allocate(visited_[&block] = Buffer(block.name, DType::Bool, spatial(block, &Axis::extent)));
  }

  /// Walks from a reduction loop that is empty down to `block`, through the spatial loops, to run its init.
  void add_init_only(const Stmt& statement, const Block& block) {
    std::vector<const Block*> inside;
    collect_reductions(statement, inside);
    if (std::ranges::count(inside, &block) == 0) return;
    if (statement.as<Block>() != nullptr) {
      add_init(block);
    } else if (const auto* loop = statement.as<For>()) {
      For once = *loop;
      if (only_reduces(block, loop->var)) once.extent = 1;
      repeat(once, [&] { add_init_only(loop->body, block); });
    } else if (const auto* branch = statement.as<If>(); branch && !guards_updates(block, branch->condition)) {
      when(branch->condition, [&] { add_init_only(branch->then, block); });
      when(~branch->condition, [&] { add_init_only(branch->otherwise, block); });
    } else {
      if (const auto* let = statement.as<Let>()) assign(let->var, let->value);
      if (const auto* allocation = statement.as<Allocate>()) allocate(allocation->buffer);
      for_each_child(statement, [&](const Stmt& child) { add_init_only(child, block); });
    }
  }

  void add_init(const Block& block) {
    // An element whose updates are all skipped is still initialised.
    std::vector<Expr> conditions = conjuncts(block.predicate);
    std::erase_if(conditions, [&](const Expr& condition) { return guards_updates(block, condition); });
    when(all_of(conditions), [&] {
      const Node* point = node(visited_.at(&block)(spatial(block, &Axis::binding)));
      const size_t skip = emit({.kind = Kind::FirstVisit, .element = point});
      for (const Axis& axis : block.axes) {
        if (axis.kind == AxisKind::Spatial) assign(axis.var, axis.binding);
      }
      add(block.init);
      land(skip);
    });
  }

  void add_kind(const Block& block) {
    if (block.init) {
      const bool has_no_loop = !visited_.contains(&block);
      if (has_no_loop) begin_reduction(block);
      add_init(block);
      if (has_no_loop) visited_.erase(&block);
    }
    when(block.predicate, [&] {
      for (const Axis& axis : block.axes) {
        emit({.kind = Kind::BindAxis,
              .slot = bind(axis.var),
              .value = node(axis.binding),
              .limit = node(axis.extent),
              .name = fmt::format("axis \"{}\" of block \"{}\"", axis.var.name(), block.name)});
      }
      add(block.body);
    });
  }

  void add_kind(const Store& store) {
    program_.buffers[buffers_.at(store.buffer)].is_written = true;
    emit({.kind = store.is_async && in_threads_ ? Kind::StartStore : Kind::Store,
          .value = node(store.value),
          .element = node(store.buffer(store.indices)),
          .mask = node(store.mask)});
  }

  void add_kind(const Sequence& list) {
    for (const Stmt& statement : list.statements) add(statement);
  }

  void add_kind(const If& branch) {
    const size_t to_otherwise = emit({.kind = Kind::JumpUnless, .value = node(branch.condition)});
    add(branch.then);
    const size_t to_end = emit({.kind = Kind::Jump});
    land(to_otherwise);
    add(branch.otherwise);
    land(to_end);
  }

  void add_kind(const Let& let) {
    assign(let.var, let.value);
    add(let.body);
    slots_.erase(let.var);
  }

  void add_kind(const Allocate& allocation) {
    if (!in_threads_ || allocation.buffer->scope != "shared") allocate(allocation.buffer);
    add(allocation.body);
  }

  void add_kind(const Call& call) {
    if (call.effect) return add(call.effect);
    emit({.kind = Kind::Call, .arguments = nodes(call.arguments), .name = call.function});
  }
  void add_kind(const Prefetch&) {}
  void add_kind(const Wait& wait) { emit({.kind = Kind::Wait, .target = static_cast<size_t>(wait.pending)}); }
  void add_kind(const Barrier&) {
    if (in_threads_) emit({.kind = Kind::Barrier});
  }

  const Function& function_;
  Program program_;
  std::unordered_map<Expr, size_t> slots_;
  std::unordered_map<Buffer, size_t> buffers_;
  /// For each reduction in progress, a buffer in which the points that are initialised count as written.
  std::map<const Block*, Buffer> visited_;
  int loop_ = -1;
  size_t concurrent_depth_ = 0;
  bool in_threads_ = false;
};

}  // namespace

Program translate(const Function& function) { return Translator(function).translate(); }

}  // namespace ingot::tir::interpreter
