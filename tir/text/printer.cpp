#include "tir/text/printer.h"

#include <algorithm>
#include <set>
#include <utility>

#include "tir/ir/traverse.h"
#include "tir/text/expr_printer.h"

namespace ingot::tir {
namespace {

/// Loops share a header, and a block's axes a line, up to this many columns.
constexpr size_t kLineWidth = 100;

std::set<std::string> loop_names(const Stmt& statement) {
  std::set<std::string> names;
  visit(statement, [&](const Stmt& part) {
    if (const auto* loop = part.as<For>()) names.insert(loop->var.name());
  });
  return names;
}

std::string annotations_text(const Annotations& annotations) {
  std::string text;
  for (const auto& [key, value] : annotations) {
    text += " @" + spelled(key) + (value.empty() ? "" : "=" + in_quotes(value));
  }
  return text;
}

bool is_plain(const For& loop) { return loop.kind == LoopKind::Serial && loop.annotations.empty(); }

/// Schedules go by the printed names of loops, so where names clash it is the other variable that yields.
class Printer {
 public:
  explicit Printer(const Stmt& root, const Mark* mark = nullptr)
      : loop_names_(loop_names(root)), mark_(mark) {}

  std::string print_function(const Function& function) {
    std::string header = "func " + spelled(function.name);
    for (const Var& size : function.sizes) {
      header += (&size == &function.sizes.front() ? "<" : ", ") + declare_beside_loops(size);
      if (!size.is_size()) header += fmt::format(": {}", runtime::name_of(size.dtype()));
    }
    if (!function.sizes.empty()) header += ">";
    std::vector<std::string> parameters;
    for (const Buffer& parameter : function.parameters) parameters.push_back(declare(parameter));
    line(with_list(header, parameters) + " {");
    ++depth_;
    for (const Buffer& temporary : function.temporaries) line("temp " + declare(temporary));
    --depth_;
    finish_braces(function.body);
    return text_;
  }

  std::string print_statement(const Stmt& statement) {
    print(statement);
    return text_;
  }

 private:
  std::string indentation() const { return std::string(2 * depth_, ' '); }
  void line(const std::string& content) { text_ += indentation() + content + "\n"; }

  bool is_marked(Mark::Kind kind, const std::string& name) const {
    return mark_ != nullptr && mark_->kind == kind && mark_->name == name;
  }

  /// `head(item, item)`, over several lines if need be.
  std::string with_list(const std::string& head, const std::vector<std::string>& items) const {
    std::string text = head + "(";
    size_t column = 2 * depth_ + text.size();
    for (size_t i = 0; i < items.size(); ++i) {
      const bool wraps = i > 0 && column + items[i].size() > kLineWidth;
      if (i > 0) text += wraps ? ",\n    " + indentation() : ", ";
      column = (wraps ? 2 * depth_ + 4 : column + 2) + items[i].size();
      text += items[i];
    }
    return text + ")";
  }

  std::string declare(const Buffer& buffer) {
    std::string text = exprs_.buffers.declare(buffer, buffer->name);
    text += fmt::format(": {}[{}]", runtime::name_of(buffer->dtype), exprs_.print(buffer->shape));
    if (buffer->scope != "global") text += " in " + spelled(buffer->scope);
    if (!buffer->strides.empty()) text += " strides [" + exprs_.print(buffer->strides) + "]";
    for (const auto& [dimension, factor, offset] : buffer->alignments) {
      text += fmt::format(" align({}, {}, {})", dimension, factor, offset);
    }
    return text;
  }

  std::string declare_beside_loops(const Var& variable) {
    return exprs_.variables.declare(variable, variable.name(), [&](const std::string& name) {
      return loop_names_.contains(name) || exprs_.variables.owner_of(name) != nullptr;
    });
  }

  void print_indented(const Stmt& body) {
    ++depth_;
    print(body);
    --depth_;
  }

  void finish_braces(const Stmt& body) {
    print_indented(body);
    line("}");
  }

  /// `let` and `alloc` last until the closing brace, so unless `is_last` they get braces of their own.
  void print(const Stmt& statement, bool is_last = true) {
    if (!statement) return;
    if (const auto* list = statement.as<Sequence>()) {
      for (const Stmt& part : list->statements) print(part, is_last && &part == &list->statements.back());
    } else if (!is_last && (statement.as<Let>() != nullptr || statement.as<Allocate>() != nullptr)) {
      line("{");
      finish_braces(statement);
    } else {
      std::visit([&](const auto& kind) { print_kind(kind); }, statement.get()->kind);
    }
  }

  std::string loop_text(const For& loop, const std::string& extent) {
    const std::string& own = loop.var.name();
    std::string text = exprs_.variables.declare(loop.var, own, [&](const std::string& name) {
      return exprs_.variables.owner_of(name) != nullptr || (name != own && loop_names_.contains(name));
    });
    text += " in " + extent;
    if (loop.kind != LoopKind::Serial) text += fmt::format(" {}", name_of(loop.kind));
    if (loop.kind == LoopKind::Bound) text += " " + spelled(loop.thread);
    return text + annotations_text(loop.annotations);
  }

  void print_kind(const For& outermost) {
    const size_t outer_loops = loops_.size();
    std::string header = "for ";
    std::string underline;
    for (const For* loop = &outermost; loop != nullptr; loop = loop->body.as<For>()) {
      const std::string extent = exprs_.print(loop->extent);
      if (loop != &outermost) {
        const bool fits = 2 * depth_ + header.size() + loop->var.name().size() + extent.size() < kLineWidth;
        if (!is_plain(outermost) || !is_plain(*loop) || !fits) break;
        header += ", ";
      }
      const std::string part = loop_text(*loop, extent);
      if (is_marked(Mark::Kind::Loop, loop->var.name())) {
        underline = std::string(header.size(), ' ') + std::string(part.size(), '^');
      }
      header += part;
      loops_.push_back(loop);
    }
    line(header + " {");
    if (!underline.empty()) line(underline);
    finish_braces(loops_.back()->body);
    for (; loops_.size() > outer_loops; loops_.pop_back()) exprs_.variables.forget(loops_.back()->var);
  }

  /// Declares the axes of a block and returns their texts, without what the parser can fill in.
  std::vector<std::string> declare_axes(const Block& block) {
    std::vector<std::string> extents;
    std::vector<std::string> bindings;
    std::vector<bool> is_loop;
    for (const Axis& axis : block.axes) {
      const auto loop =
          std::ranges::find_if(loops_, [&](const For* each) { return each->var == axis.binding; });
      is_loop.push_back(loop != loops_.end());
      extents.push_back(
          is_loop.back() && (*loop)->extent == axis.extent ? "" : " in " + exprs_.print(axis.extent));
      bindings.push_back(axis.binding ? exprs_.print(axis.binding) : "");
    }
    const std::set<std::string> inner_loops = loop_names(sequence({block.init, block.body}));
    std::set<std::string> taken;
    std::vector<std::string> texts;
    for (size_t i = 0; i < block.axes.size(); ++i) {
      const Axis& axis = block.axes[i];
      const std::string name =
          exprs_.variables.declare(axis.var, axis.var.name(), [&](const std::string& wish) {
            // An axis may hide a variable that the block does not use.
            const Expr* owner = exprs_.variables.owner_of(wish);
            if (owner != nullptr && (uses(block.body, *owner) || uses(block.init, *owner))) return true;
            return inner_loops.contains(wish) || !taken.insert(wish).second;
          });
      const bool is_implied = bindings[i].empty() || (is_loop[i] && bindings[i] == name);
      texts.push_back((axis.kind == AxisKind::Reduce ? "reduce " : "") + name + extents[i] +
                      (is_implied ? "" : " = " + bindings[i]));
    }
    return texts;
  }

  void print_kind(const Block& block) {
    const std::string head = "block " + spelled(block.name);
    const std::string predicate = block.predicate ? " where " + exprs_.print(block.predicate) : "";
    line(with_list(head, declare_axes(block)) + predicate + annotations_text(block.annotations) + " {");
    if (is_marked(Mark::Kind::Block, block.name)) line(std::string(head.size(), '^'));
    std::vector<const For*> outer_loops = std::exchange(loops_, {});
    ++depth_;
    if (const auto* store = block.init.as<Store>()) {
      line("init " + store_text(*store));
    } else if (block.init) {
      line("init {");
      finish_braces(block.init);
    }
    --depth_;
    finish_braces(block.body);
    loops_ = std::move(outer_loops);
    for (const Axis& axis : block.axes) exprs_.variables.forget(axis.var);
  }

  std::string store_text(const Store& store) {
    std::string text = exprs_.print_element(store.buffer, store.indices);
    const Expr& value = store.value;
    const bool adds = value && value.is(Op::Add) && value.operand(0).is(Op::Load) &&
                      value.operand(0).buffer() == store.buffer &&
                      value.operand(0).operands() == store.indices;
    if (adds) {
      text += " += " + exprs_.print_typed_by_context(value.operand(1));
    } else {
      const bool is_well_typed = value && value.dtype() == store.buffer->dtype;
      text += " = " + (is_well_typed ? exprs_.print_typed_by_context(value) : exprs_.print(value));
    }
    return store.mask ? text + " where " + exprs_.print(store.mask) : text;
  }

  void print_kind(const Store& store) { line((store.is_async ? "async " : "") + store_text(store)); }
  void print_kind(const Sequence&) { INGOT_BUG("print() takes sequences apart"); }

  void print_kind(const If& first) {
    Stmt otherwise;
    for (const If* branch = &first; branch != nullptr; branch = branch->otherwise.as<If>()) {
      line((branch == &first ? "if " : "} else if ") + exprs_.print(branch->condition) + " {");
      print_indented(branch->then);
      otherwise = branch->otherwise;
    }
    if (otherwise) line("} else {");
    finish_braces(otherwise);
  }

  void print_kind(const Let& let) {
    const std::string value = exprs_.print(let.value);
    line("let " + declare_beside_loops(let.var) + " = " + value);
    print(let.body);
    exprs_.variables.forget(let.var);
  }

  void print_kind(const Allocate& allocation) {
    line("alloc " + declare(allocation.buffer));
    print(allocation.body);
    exprs_.buffers.forget(allocation.buffer);
  }

  void print_kind(const Call& call) {
    std::vector<std::string> arguments;
    for (const Expr& argument : call.arguments) arguments.push_back(exprs_.print(argument));
    line(with_list("call " + spelled(call.function), arguments) + (call.effect ? " does {" : ""));
    if (call.effect) finish_braces(call.effect);
  }
  void print_kind(const Prefetch& hint) {
    line("prefetch " + exprs_.print_element(hint.buffer, hint.indices));
  }
  void print_kind(const Barrier&) { line("barrier"); }
  void print_kind(const Wait& wait) { line(fmt::format("wait {}", wait.pending)); }

  ExprPrinter exprs_;
  const std::set<std::string> loop_names_;
  const Mark* mark_;
  /// The loops around this point, up to the nearest block.
  std::vector<const For*> loops_;
  std::string text_;
  size_t depth_ = 0;
};

}  // namespace

std::string to_string(const Function& function) { return Printer(function.body).print_function(function); }

std::string to_string(const Function& function, const Mark& mark) {
  return Printer(function.body, &mark).print_function(function);
}

std::string to_string(const Stmt& statement) { return Printer(statement).print_statement(statement); }
std::string to_string(const Expr& expr) { return ExprPrinter().print(expr); }
std::string to_string(const std::vector<Expr>& exprs) { return "[" + ExprPrinter().print(exprs) + "]"; }

}  // namespace ingot::tir
