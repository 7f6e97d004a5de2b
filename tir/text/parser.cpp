#include "tir/text/parser.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "tir/ir/limits.h"
#include "tir/ir/traverse.h"
#include "tir/ir/verify.h"
#include "tir/text/expr_parser.h"
#include "tir/text/syntax.h"

namespace ingot::tir {
namespace {

/// Each name in scope is a level of the tree, which passes walk by recursion.
constexpr size_t kMostNamesInScope = 2000;

class Parser {
 public:
  explicit Parser(Lexer& lexer) : lexer_(lexer) {}

  Function parse() {
    const Token start = lexer_.expect("func");
    function_.name = lexer_.expect_name("the function's name").text;
    if (lexer_.accept("<")) lexer_.list_until(">", [&] { function_.sizes.push_back(parse_size()); });
    lexer_.expect("(");
    lexer_.list_until(")", [&] { function_.parameters.push_back(parse_buffer()); });
    lexer_.expect("{");
    while (lexer_.accept("temp")) function_.temporaries.push_back(parse_buffer());
    function_.body = parse_until_brace();
    try {
      // One that is too large to walk is refused below.
      if (count_nodes(function_.body) <= kLargestProgram) {
        verify(function_);
        verify_axis_kinds(function_);
      }
    } catch (const VerifyError& error) {
      const auto found = offsets_.find(error.culprit().get());
      throw Error(lexer_.located(found == offsets_.end() ? start.offset : found->second, error.what()));
    }
    if (const auto excess = find_excess(function_)) lexer_.fail(start, *excess);
    return function_;
  }

 private:
  struct Variable {
    Var var;
    /// Null unless it is a loop's variable.
    Expr loop_extent;
    size_t block_depth;
  };

  const Variable* find_variable(const std::string& name) const {
    const auto found = std::find_if(variables_.rbegin(), variables_.rend(),
                                    [&](const Variable& variable) { return variable.var.name() == name; });
    return found == variables_.rend() ? nullptr : &*found;
  }

  Buffer find_buffer(const std::string& name) const {
    const auto found =
        std::ranges::find_if(buffers_, [&](const Buffer& buffer) { return buffer->name == name; });
    return found == buffers_.end() ? Buffer() : *found;
  }

  /// The extent of the loop that `expr` is the variable of, or null.
  Expr loop_extent(const Expr& expr) const {
    const Variable* variable = expr.is(Op::Variable) ? find_variable(expr->name) : nullptr;
    return variable != nullptr && variable->block_depth == block_depth_ ? variable->loop_extent : Expr();
  }

  void require_room(const Token& name) const {
    if (variables_.size() + buffers_.size() >= kMostNamesInScope) {
      lexer_.fail(name, fmt::format("more than {} names are in scope here", kMostNamesInScope));
    }
  }

  /// Only the axes and variables of a block may hide other names.
  Var declare(const Token& name, const Var& variable, const Expr& loop_extent = {}) {
    const Variable* other = find_variable(name.text);
    if (other != nullptr && other->block_depth == block_depth_) {
      lexer_.fail(name, fmt::format("there is already a variable \"{}\" here", name.text));
    }
    require_room(name);
    variables_.push_back({variable, loop_extent, block_depth_});
    return variable;
  }

  Stmt placed(const Token& token, Stmt statement) {
    offsets_[statement.get()] = token.offset;
    return statement;
  }

  Expr expr(std::optional<DType> hint = std::nullopt) { return parse_expr(lexer_, scope_, hint); }

  Var parse_size() {
    const Token name = lexer_.expect_name("the name of a size");
    return declare(name, lexer_.accept(":") ? Var(name.text, parse_dtype(lexer_)) : Var::size(name.text));
  }

  Buffer parse_buffer() {
    const Token name = lexer_.expect_name("the name of a buffer");
    if (find_buffer(name.text))
      lexer_.fail(name, fmt::format("there is already a buffer \"{}\" here", name.text));
    require_room(name);
    lexer_.expect(":");
    BufferInfo info{
        .name = name.text, .dtype = parse_dtype(lexer_), .shape = parse_expr_list(lexer_, scope_)};
    if (lexer_.accept("in")) info.scope = lexer_.expect_name("a memory scope").text;
    if (lexer_.accept("strides")) info.strides = parse_expr_list(lexer_, scope_);
    while (!lexer_.peek().starts_line && lexer_.accept("align")) {
      std::vector<int64_t> numbers;
      const Token start = lexer_.expect("(");
      lexer_.list_until(")", [&] { numbers.push_back(lexer_.expect_integer("a number")); });
      if (numbers.size() != 3) lexer_.fail(start, "`align` takes a dimension, a factor and an offset");
      info.alignments.push_back({static_cast<size_t>(numbers[0]), numbers[1], numbers[2]});
    }
    return buffers_.emplace_back(std::move(info));
  }

  Annotations parse_annotations() {
    Annotations annotations;
    while (lexer_.accept("@")) {
      std::string& value = annotations[lexer_.expect_name("the name of an annotation").text];
      if (!lexer_.accept("=")) continue;
      if (lexer_.at_end() || lexer_.peek().kind == Token::Kind::Symbol) lexer_.fail_expected("a value");
      value = lexer_.next().text;
    }
    return annotations;
  }

  Stmt parse_braces() {
    lexer_.expect("{");
    return parse_until_brace();
  }

  /// A `let` or an `alloc`, whose body is all that follows it, and the statements that came before it.
  struct Opening {
    std::vector<Stmt> before;
    Token token;
    Let let;
    Buffer buffer;
  };

  Stmt parse_until_brace() {
    const Lexer::Nested nested(lexer_);
    const size_t outer_variables = variables_.size();
    const size_t outer_buffers = buffers_.size();
    std::vector<Opening> openings;
    std::vector<Stmt> statements;
    while (!lexer_.accept("}")) {
      const Token token = lexer_.peek();
      if (lexer_.accept("let")) {
        openings.push_back({std::exchange(statements, {}), token, parse_let()});
      } else if (lexer_.accept("alloc")) {
        openings.push_back({std::exchange(statements, {}), token, {}, parse_buffer()});
      } else if (!lexer_.accept(";")) {
        statements.push_back(parse_statement());
      }
    }
    Stmt body = sequence(statements);
    for (; !openings.empty(); openings.pop_back()) {
      auto& [before, token, let, buffer] = openings.back();
      before.push_back(placed(token, buffer ? Stmt(Allocate{buffer, body}) : Let{let.var, let.value, body}));
      body = sequence(before);
    }
    variables_.resize(outer_variables);
    buffers_.resize(outer_buffers);
    return body;
  }

  Let parse_let() {
    const Token name = lexer_.expect_name("a name");
    lexer_.expect("=");
    const Expr value = expr();
    return {declare(name, Var(name.text, value.type())), value};
  }

  /// For words that may also name a buffer.
  bool accept_unless_buffer(std::string_view word) {
    if (!lexer_.at(word)) return false;
    Lexer ahead = lexer_;
    ahead.next();
    return !ahead.at("[") && lexer_.accept(word);
  }

  Stmt parse_statement() {
    const Token token = lexer_.peek();
    if (lexer_.at("{")) return parse_braces();
    if (lexer_.accept("for")) return parse_loops();
    if (lexer_.accept("block")) return parse_block(token);
    if (lexer_.accept("if")) return parse_if(token);
    if (lexer_.accept("call")) return placed(token, parse_call());
    if (lexer_.accept("barrier")) return Barrier{};
    if (accept_unless_buffer("wait")) return placed(token, Wait{lexer_.expect_integer("a number of groups")});
    if (accept_unless_buffer("async")) {
      Store store = parse_store();
      store.is_async = true;
      return placed(token, store);
    }
    if (lexer_.accept("prefetch")) {
      const Access element = parse_element("a buffer");
      return placed(token, Prefetch{element.buffer, element.indices});
    }
    if (lexer_.at("temp"))
      lexer_.fail(token, "`temp` belongs at the start of the function; here, use `alloc`");
    if (lexer_.at("init")) lexer_.fail(token, "`init` belongs at the start of a block");
    return placed(token, parse_store());
  }

  For parse_loop_header() {
    const Token name = lexer_.expect_name("the name of a loop");
    lexer_.expect("in");
    For loop{.extent = expr()};
    loop.var = declare(name, Var(name.text), loop.extent);
    for (const LoopKind kind :
         {LoopKind::Parallel, LoopKind::Vectorized, LoopKind::Unrolled, LoopKind::Bound}) {
      if (loop.kind == LoopKind::Serial && lexer_.accept(name_of(kind))) loop.kind = kind;
    }
    if (loop.kind == LoopKind::Bound) loop.thread = lexer_.expect_name("a GPU axis such as threadIdx.x").text;
    loop.annotations = parse_annotations();
    return loop;
  }

  Stmt wrap_in(std::vector<std::pair<Token, For>> loops, Stmt body) {
    for (; !loops.empty(); loops.pop_back()) {
      loops.back().second.body = body;
      body = placed(loops.back().first, loops.back().second);
    }
    return body;
  }

  Stmt parse_loops() {
    const size_t outer_variables = variables_.size();
    std::vector<std::pair<Token, For>> loops;
    do {
      const Token token = lexer_.peek();
      loops.emplace_back(token, parse_loop_header());
    } while (lexer_.accept(","));
    const Stmt body = parse_braces();
    variables_.resize(outer_variables);
    return wrap_in(std::move(loops), body);
  }

  /// `[reduce] name [in extent] [= binding]`. With no binding, the axis follows the loop of its name, and
  /// where there is no such loop it adds one to `loops`.
  std::pair<Token, Axis> parse_axis(std::vector<std::pair<Token, For>>& loops) {
    Axis axis{.kind = lexer_.accept("reduce") ? AxisKind::Reduce : AxisKind::Spatial};
    const Token name = lexer_.expect_name("the name of an axis");
    axis.var = Var(name.text);
    if (lexer_.accept("in")) axis.extent = expr();
    if (lexer_.accept("=")) {
      axis.binding = expr();
    } else if (const Variable* loop = find_variable(name.text); loop != nullptr && loop_extent(loop->var)) {
      axis.binding = loop->var;
    } else if (axis.extent) {
      loops.emplace_back(name, For{declare(name, Var(name.text), axis.extent), axis.extent});
      axis.binding = loops.back().second.var;
    }
    if (!axis.extent && axis.binding) axis.extent = loop_extent(axis.binding);
    if (!axis.extent) {
      lexer_.fail(
          name,
          fmt::format("axis \"{0}\" follows no single loop, so it needs an extent: `{0} in ...`", name.text));
    }
    return {name, axis};
  }

  Stmt parse_block(const Token& start) {
    const size_t outer_variables = variables_.size();
    Block block{.name = lexer_.expect_name("the name of a block").text};
    std::vector<std::pair<Token, For>> loops;
    std::vector<std::pair<Token, Axis>> axes;
    lexer_.expect("(");
    lexer_.list_until(")", [&] { axes.push_back(parse_axis(loops)); });
    if (lexer_.accept("where")) block.predicate = expr();
    block.annotations = parse_annotations();
    lexer_.expect("{");
    ++block_depth_;
    for (const auto& [name, axis] : axes) {
      declare(name, axis.var);
      block.axes.push_back(axis);
    }
    if (lexer_.accept("init")) {
      const Lexer::Nested nested(lexer_);
      block.init = parse_statement();
    }
    block.body = parse_until_brace();
    --block_depth_;
    variables_.resize(outer_variables);
    return wrap_in(std::move(loops), placed(start, std::move(block)));
  }

  Stmt parse_if(const Token& start) {
    const Lexer::Nested nested(lexer_);
    If branch{.condition = expr(), .then = parse_braces()};
    if (lexer_.accept("else")) branch.otherwise = lexer_.at("if") ? parse_if(lexer_.next()) : parse_braces();
    return placed(start, std::move(branch));
  }

  Call parse_call() {
    Call call{lexer_.expect_name("the name of a C function").text};
    lexer_.expect("(");
    lexer_.list_until(")", [&] { call.arguments.push_back(expr()); });
    if (!lexer_.peek().starts_line && lexer_.accept("does")) call.effect = parse_braces();
    return call;
  }

  Access parse_element(std::string_view what) {
    const Token name = lexer_.expect_name(what);
    const Buffer buffer = find_buffer(name.text);
    if (!buffer && lexer_.at("="))
      lexer_.fail(name, "only the elements of buffers can be assigned; to name a value, use `let`");
    if (!buffer) lexer_.fail(name, fmt::format("there is no buffer \"{}\" here", name.text));
    return {buffer, parse_expr_list(lexer_, scope_)};
  }

  Store parse_store() {
    const Access element = parse_element("a statement or `}`");
    if (!lexer_.at("=") && !lexer_.at("+=") && !lexer_.at("-=") && !lexer_.at("*=")) {
      lexer_.fail_expected("`=`, `+=`, `-=` or `*=`");
    }
    const Token sign = lexer_.next();
    Store store{element.buffer, element.indices, expr(element.buffer->dtype)};
    try {
      const Op op = sign.is("+=") ? Op::Add : sign.is("-=") ? Op::Sub : Op::Mul;
      if (!sign.is("=")) store.value = tir::apply(op, {store.buffer(store.indices), store.value});
    } catch (const Error& error) {
      lexer_.fail(sign, error.what());
    }
    if (lexer_.accept("where")) store.mask = expr();
    return store;
  }

  Lexer& lexer_;
  Function function_;
  std::vector<Variable> variables_;
  std::vector<Buffer> buffers_;
  size_t block_depth_ = 0;
  /// Where each statement starts, for the verifier's errors.
  std::unordered_map<const StmtNode*, size_t> offsets_;
  const NameScope scope_{[this](const std::string& name) -> Expr {
                           const Variable* variable = find_variable(name);
                           return variable == nullptr ? Var() : variable->var;
                         },
                         [this](const std::string& name) { return find_buffer(name); }};
};

}  // namespace

Function parse_function(Lexer& lexer) { return Parser(lexer).parse(); }

Function parse_function(std::string_view text, const std::string& file_name) {
  Lexer lexer(text, file_name);
  lexer.accept_version();
  Function function = parse_function(lexer);
  if (!lexer.at_end()) lexer.fail_expected("nothing after the function");
  return function;
}

std::vector<Function> parse_functions(std::string_view text, const std::string& file_name) {
  Lexer lexer(text, file_name);
  std::vector<Function> functions;
  std::unordered_set<std::string> names;
  for (lexer.accept_version(); !lexer.at_end(); lexer.accept_version()) {
    const Token start = lexer.peek();
    Function function = parse_function(lexer);
    if (!names.insert(function.name).second) {
      lexer.fail(start, fmt::format("two functions are named \"{}\"", function.name));
    }
    functions.push_back(std::move(function));
  }
  return functions;
}

}  // namespace ingot::tir
