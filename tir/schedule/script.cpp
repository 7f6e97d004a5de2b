#include "tir/schedule/script.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "tir/arith/analyzer.h"
#include "tir/text/expr_parser.h"

namespace ingot::tir {
namespace {

using Intrinsics = std::map<std::string, Intrinsic>;

/// Reads the arguments of one step, each as the kind that the primitive asks for.
class Arguments {
 public:
  Arguments(const Lexer& lexer, const Step& step, const Schedule& schedule, const Intrinsics& intrinsics)
      : step_(step), lexer_(lexer), schedule_(schedule), intrinsics_(intrinsics) {}

  LoopRef loop() { return {name("the name of a loop")}; }
  BlockRef block() { return {name("the name of a block")}; }
  std::string buffer() { return name("the name of a buffer"); }
  std::string word() { return name("a word or a string"); }
  Expr expr() { return parse_expr(next("an expression"), scope()); }
  std::vector<Expr> exprs() { return parse_expr_list(next("a list"), scope()); }
  int64_t integer() { return constant(next("a number")); }

  std::vector<LoopRef> loops() {
    std::vector<LoopRef> all{loop()};
    while (has_more()) all.push_back(loop());
    return all;
  }

  std::vector<int64_t> integers() {
    std::vector<int64_t> all;
    next("a list").expect("[");
    lexer_.list_until("]", [&] { all.push_back(constant(lexer_)); });
    return all;
  }

  /// A list of new variables, which the arguments after it may use.
  std::vector<Var> variables() {
    next("a list of names").expect("[");
    lexer_.list_until("]", [&] { locals_.emplace_back(lexer_.expect_name("the name of an index").text); });
    return locals_;
  }

  Tail tail() {
    if (!has_more() || next("").accept("guard")) return Tail::Guard;
    if (!lexer_.accept("peel")) lexer_.fail_expected("`guard` or `peel`");
    return Tail::Peel;
  }

  const Intrinsic& intrinsic() {
    const Token name = next("the name of an intrinsic").expect_name("the name of an intrinsic");
    if (!intrinsics_.contains(name.text))
      lexer_.fail(name, fmt::format("no intrinsic {} is declared", name.text));
    return intrinsics_.at(name.text);
  }

  void finish() {
    if (has_more()) lexer_.fail(lexer_.peek(), fmt::format("{} takes no more arguments", step_.primitive));
    if (!lexer_.at(")") && !lexer_.at(",")) lexer_.fail_expected("`)`");
  }

  /// For the primitives that look at the results or the decision.
  const Step& whole_step() const { return step_; }

 private:
  bool has_more() const { return count_ < step_.arguments.size(); }

  Lexer& next(std::string_view what) {
    if (!has_more())
      lexer_.fail_expected(fmt::format("{} as argument {} of {}", what, count_ + 1, step_.primitive));
    if (count_++ > 0) lexer_.expect(",");
    return lexer_;
  }

  std::string name(std::string_view what) { return next(what).expect_name(what).text; }

  NameScope scope() const {
    return {[this](const std::string& name) {
      const auto local = std::ranges::find(locals_, name, &Var::name);
      return local == locals_.end() ? schedule_.variable(name) : Expr(*local);
    }};
  }

  int64_t constant(Lexer& lexer) const {
    const Token start = lexer.peek();
    const Expr value = simplify(schedule_.value_of(parse_expr(lexer, scope())));
    if (!value.is_integer() || value.dtype() != DType::I64) lexer.fail(start, "this must be a whole number");
    return value.integer();
  }

  const Step& step_;
  Lexer lexer_;
  const Schedule& schedule_;
  const Intrinsics& intrinsics_;
  std::vector<Var> locals_;
  size_t count_ = 0;
};

using Primitive = void (*)(Schedule&, Arguments&);

/// A primitive whose arguments are read in turn by the given members of `Arguments`.
template <auto kMethod, auto... kReaders>
void call(Schedule& schedule, Arguments& arguments) {
  // Braces fix the order in which the arguments are read.
  const std::tuple values{(arguments.*kReaders)()...};
  arguments.finish();
  std::apply([&](const auto&... each) { std::invoke(kMethod, schedule, each...); }, values);
}

void sample_tiles(Schedule& schedule, const LoopRef& loop, int64_t count, int64_t largest, const Step& step) {
  schedule.sample_tiles(loop, count, largest, step.decision);
}

void sample_choice(Schedule& schedule, const std::vector<int64_t>& candidates, const Step& step) {
  schedule.sample_choice(candidates, step.decision);
}

void name_loops(Schedule& schedule, const BlockRef& block, const Step& step) {
  schedule.name_loops(block, step.results);
}

template <typename Ref>
void annotate(Schedule& schedule, const Ref& target, const std::string& key, const std::string& value) {
  schedule.annotate(target, key, value);
}

const std::map<std::string_view, Primitive>& primitives() {
  using A = Arguments;
  using S = Schedule;
  static const std::map<std::string_view, Primitive> kPrimitives{
      {"annotate", call<annotate<LoopRef>, &A::loop, &A::word, &A::word>},
      {"annotate_block", call<annotate<BlockRef>, &A::block, &A::word, &A::word>},
      {"bind", call<&S::bind, &A::loop, &A::word>},
      {"blockize", call<&S::blockize, &A::loop>},
      {"cache_read", call<&S::cache_read, &A::block, &A::buffer, &A::word>},
      {"cache_write", call<&S::cache_write, &A::block, &A::word>},
      {"compute_at", call<&S::compute_at, &A::block, &A::loop>},
      {"compute_inline", call<&S::compute_inline, &A::block>},
      {"decompose_reduction", call<&S::decompose_reduction, &A::block, &A::loop>},
      {"fuse", call<&S::fuse, &A::loops>},
      {"loops", call<name_loops, &A::block, &A::whole_step>},
      {"pad_axis", call<&S::pad_axis, &A::block, &A::integer, &A::integer>},
      {"parallel", call<&S::parallel, &A::loop>},
      {"partition", call<&S::partition, &A::loop, &A::expr>},
      {"pipeline", call<&S::pipeline, &A::loop, &A::integer>},
      {"prefetch", call<&S::prefetch, &A::loop, &A::buffer, &A::exprs>},
      {"reorder", call<&S::reorder, &A::loops>},
      {"reverse_compute_at", call<&S::reverse_compute_at, &A::block, &A::loop>},
      {"reverse_compute_inline", call<&S::reverse_compute_inline, &A::block>},
      {"rfactor", call<&S::rfactor, &A::loop>},
      {"sample_choice", call<sample_choice, &A::integers, &A::whole_step>},
      {"sample_tiles", call<sample_tiles, &A::loop, &A::integer, &A::integer, &A::whole_step>},
      {"set_scope", call<&S::set_scope, &A::block, &A::word>},
      {"split", call<&S::split, &A::loop, &A::expr, &A::tail>},
      {"storage_align", call<&S::storage_align, &A::block, &A::integer, &A::integer, &A::integer>},
      {"tensorize", call<&S::tensorize, &A::loop, &A::intrinsic>},
      {"transform_layout", call<&S::transform_layout, &A::buffer, &A::variables, &A::exprs>},
      {"unroll", call<&S::unroll, &A::loop>},
      {"vectorize", call<&S::vectorize, &A::loop>},
  };
  return kPrimitives;
}

/// Reads a script one step at a time.
class Reader {
 public:
  Reader(std::string_view text, const std::string& file_name, const std::vector<Intrinsic>& given)
      : text_(text), lexer_(text, file_name), at_arguments_(lexer_) {
    for (const Intrinsic& intrinsic : given) intrinsics_[intrinsic.name] = intrinsic;
  }

  std::optional<Step> next_step() {
    while (lexer_.accept_version() || accept_declaration()) {
    }
    if (lexer_.at_end()) return std::nullopt;
    Step step = read_head();
    lexer_.expect("(");
    at_arguments_ = lexer_;
    lexer_.list_until(")", [&] { step.arguments.push_back(skip_argument()); });
    if (!lexer_.peek().starts_line && step.primitive.starts_with("sample_") && lexer_.accept("chose")) {
      lexer_.expect("[");
      lexer_.list_until("]", [&] {
        const int64_t sign = lexer_.accept("-") ? -1 : 1;
        step.decision.push_back(sign * lexer_.expect_integer("a number"));
      });
    }
    if (!lexer_.accept(";") && !lexer_.at_end() && !lexer_.peek().starts_line)
      lexer_.fail_expected("the end of the line");
    if (step.primitive == "tensorize" && step.arguments.size() == 2) {
      const auto used = intrinsics_.find(Lexer(step.arguments[1], "").peek().text);
      if (used != intrinsics_.end()) step.declaration = to_string(used->second);
    }
    return step;
  }

  /// Applies the step that was read last.
  void apply(const Step& step, Schedule& schedule) const {
    Arguments arguments(at_arguments_, step, schedule, intrinsics_);
    try {
      primitives().at(step.primitive)(schedule, arguments);
      if (!step.results.empty()) schedule.name_results(step.results);
    } catch (const ScheduleError& error) {
      throw error.located(lexer_, primitive_.offset);
    }
  }

 private:
  bool accept_declaration() {
    Lexer ahead = lexer_;
    if (!ahead.accept("intrinsic") || ahead.peek().kind == Token::Kind::Symbol) return false;
    Intrinsic intrinsic = parse_intrinsic(lexer_);
    intrinsics_[intrinsic.name] = std::move(intrinsic);
    return true;
  }

  /// Reads `results = primitive`, or just `primitive`.
  Step read_head() {
    Step step;
    const auto word = [&] {
      if (lexer_.peek().kind != Token::Kind::Word) lexer_.fail_expected("a name");
      return lexer_.next();
    };
    primitive_ = word();
    if (lexer_.at(",") || lexer_.at("=")) {
      step.results = {primitive_.text};
      while (lexer_.accept(",")) step.results.push_back(word().text);
      lexer_.expect("=");
      primitive_ = word();
    }
    step.primitive = primitive_.text;
    if (primitives().contains(step.primitive)) return step;
    std::vector<std::string_view> known;
    for (const auto& [name, primitive] : primitives()) known.push_back(name);
    lexer_.fail(primitive_, fmt::format("there is no primitive {}; there are {}", step.primitive,
                                        fmt::join(known, ", ")));
  }

  /// Returns the text up to the comma or bracket that ends an argument.
  std::string skip_argument() {
    const size_t start = lexer_.peek().offset;
    for (int depth = 0; depth > 0 || !(lexer_.at(",") || lexer_.at(")")); lexer_.next()) {
      if (lexer_.at_end() || lexer_.at("=")) lexer_.fail_expected("`)`");
      if (lexer_.at("(") || lexer_.at("[")) ++depth;
      if (lexer_.at(")") || lexer_.at("]")) --depth;
    }
    if (lexer_.peek().offset == start) lexer_.fail_expected("an argument");
    return std::string(text_.substr(start, lexer_.peek().previous_end - start));
  }

  std::string_view text_;
  Lexer lexer_;
  Lexer at_arguments_;
  Token primitive_;
  Intrinsics intrinsics_;
};

}  // namespace

void apply_script(Schedule& schedule, std::string_view text, const std::string& file_name,
                  const std::vector<Intrinsic>& intrinsics) {
  Schedule result = schedule;
  Reader reader(text, file_name, intrinsics);
  while (const std::optional<Step> step = reader.next_step()) reader.apply(*step, result);
  schedule = std::move(result);
}

void replay(Schedule& schedule, const Trace& trace) { apply_script(schedule, to_string(trace), "<trace>"); }

Trace parse_trace(std::string_view text, const std::string& file_name) {
  Trace trace;
  Reader reader(text, file_name, {});
  while (std::optional<Step> step = reader.next_step()) trace.push_back(std::move(*step));
  return trace;
}

}  // namespace ingot::tir
