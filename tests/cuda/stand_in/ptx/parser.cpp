#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>
#include <utility>

#include "tests/cuda/stand_in/fault.h"
#include "tests/cuda/stand_in/ptx/syntax.h"

namespace ingot::stand_in::syntax {
namespace {

using Form = Operand::Form;

bool is_word_character(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0 ||
         std::string_view("_$%.").find(character) != std::string_view::npos;
}

/// Gives words, strings and single marks, and an empty token at the end.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) { take(); }

  std::string_view peek() const { return token_; }
  int line() const { return line_; }

  std::string_view take() {
    skip_blanks();
    const std::string_view next = rest_.substr(0, token_length());
    rest_.remove_prefix(next.size());
    return std::exchange(token_, next);
  }

 private:
  void skip(size_t count) {
    const std::string_view skipped = rest_.substr(0, count);
    line_ += static_cast<int>(std::ranges::count(skipped, '\n'));
    rest_.remove_prefix(skipped.size());
  }

  void skip_blanks() {
    while (true) {
      skip(rest_.find_first_not_of(" \t\r\n"));
      if (rest_.starts_with("//")) {
        skip(rest_.find('\n'));
      } else if (rest_.starts_with("/*")) {
        skip(rest_.find("*/"));
        skip(2);
      } else {
        return;
      }
    }
  }

  size_t token_length() const {
    if (rest_.starts_with('"')) return std::min(rest_.find('"', 1), rest_.size()) + 1;
    if (rest_.empty() || !is_word_character(rest_[0])) return 1;
    // An opcode keeps its modifiers, but directives come apart: ".reg.b32" is two.
    for (size_t length = 1; length < rest_.size(); ++length) {
      if (rest_.substr(length).starts_with("::")) {
        ++length;
      } else if (!is_word_character(rest_[length]) || (rest_[0] == '.' && rest_[length] == '.')) {
        return length;
      }
    }
    return rest_.size();
  }

  std::string_view rest_;
  std::string_view token_;
  int line_ = 1;
};

class Parser : Lexer {
 public:
  using Lexer::Lexer;

  Module module() {
    Module module;
    expect(".version");
    const std::string_view version = take();
    const size_t dot = std::min(version.find('.'), version.size() - 1);
    if (version.empty()) fail("a version");
    module.version = 10 * digits(version.substr(0, dot), 10) + digits(version.substr(dot + 1), 10);
    expect(".target");
    if (!peek().starts_with("sm_")) fail("a target");
    module.target = digits(take().substr(3), 10);
    expect(".address_size");
    expect("64");
    while (!peek().empty()) {
      if (accept(".visible") || accept(".extern") || accept(".weak") || skip_note()) continue;
      if (const std::optional<Space> space = accept_space()) {
        module.variables.push_back(declarator(attributes(*space)));
        expect(";");
      } else if (Function parsed = function(); !parsed.body.empty()) {
        module.functions.push_back(std::move(parsed));
      }
    }
    return module;
  }

 private:
  [[noreturn]] void fail(std::string_view wanted) const {
    stop(Status::InvalidPtx, "line {}: expected {}, but found \"{}\"", line(), wanted, peek());
  }

  bool accept(std::string_view token) {
    const bool is_next = peek() == token;
    if (is_next) take();
    return is_next;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(token);
  }

  std::string_view name() {
    if (peek().empty() || !is_word_character(peek()[0]) || peek()[0] == '.') fail("a name");
    return take();
  }

  uint64_t digits(std::string_view text, int base) const {
    uint64_t value = 0;
    const char* end = text.data() + text.size();
    const auto [last, error] = std::from_chars(text.data(), end, value, base);
    if (error != std::errc() || last != end)
      stop(Status::InvalidPtx, "line {}: \"{}\" is no number", line(), text);
    return value;
  }

  Operand number() {
    const bool is_negative = accept("-");
    std::string_view text = take();
    if (text.ends_with('U')) text.remove_suffix(1);
    const int prefix = text.size() > 1 && text[0] == '0' ? std::tolower(text[1]) : 0;
    if (!is_negative && (prefix == 'f' || prefix == 'd'))
      return {.form = prefix == 'f' ? Form::Float32 : Form::Float64, .value = digits(text.substr(2), 16)};
    const uint64_t value = prefix == 'x' ? digits(text.substr(2), 16) : digits(text, prefix == 0 ? 10 : 8);
    return {.form = Form::Integer, .value = is_negative ? -value : value};
  }

  /// Skips a directive that does not change what a program does.
  bool skip_note() {
    if (accept(".pragma")) {
      while (!peek().empty() && take() != ";") continue;
      return true;
    }
    if (peek() != ".file" && peek() != ".loc") return false;
    for (const int first = line(); !peek().empty() && line() == first;) take();
    return true;
  }

  std::optional<Space> accept_space() {
    if (accept(".reg")) return Space::Register;
    if (accept(".global")) return Space::Global;
    if (accept(".const")) return Space::Constant;
    if (accept(".shared")) return Space::Shared;
    if (accept(".local")) return Space::Local;
    if (accept(".param")) return Space::Parameter;
    return std::nullopt;
  }

  Variable attributes(Space space) {
    const uint64_t alignment = accept(".align") ? number().value : 0;
    const Type* type = peek().starts_with('.') ? find_type(peek().substr(1)) : nullptr;
    if (type == nullptr) fail("a type");
    take();
    if (accept(".ptr")) {  // What follows describes the memory that a parameter points to.
      accept_space();
      if (accept(".align")) number();
    }
    const uint64_t bytes = type->bytes();
    return {.space = space, .type = type, .alignment = std::max(alignment, bytes), .bytes = bytes};
  }

  Variable declarator(Variable variable) {
    variable.name = name();
    if (accept("<")) {
      variable.numbered = number().value;
      expect(">");
    }
    while (accept("[")) {
      variable.bytes *= peek() == "]" ? 0 : number().value;
      expect("]");
    }
    if (accept("=")) variable.initial_values = accept("{") ? operands("}") : std::vector{number()};
    return variable;
  }

  std::vector<Variable> parameters() {
    std::vector<Variable> variables;
    if (!accept("(")) return variables;
    while (!accept(")")) {
      if (!variables.empty()) expect(",");
      expect(".param");
      variables.push_back(declarator(attributes(Space::Parameter)));
    }
    return variables;
  }

  Extents extents() {
    Extents extents{1, 1, 1};
    for (uint32_t& extent : extents) {
      extent = number().value;
      if (!accept(",")) break;
    }
    return extents;
  }

  Function function() {
    Function function{.is_entry = accept(".entry")};
    if (!function.is_entry && !accept(".func")) fail("a variable or a function");
    function.results = parameters();
    function.name = name();
    function.parameters = parameters();
    while (peek() != "{") {
      if (accept(";")) return function;
      if (accept(".maxntid")) {
        function.most_threads = extents();
      } else if (accept(".reqntid")) {
        function.required_threads = extents();
      } else if (accept(".minnctapersm") || accept(".maxnreg")) {
        number();
      } else if (!accept(".noreturn")) {
        fail("{");
      }
    }
    statement(function.body);
    return function;
  }

  void statement(std::vector<Statement>& body) {
    if (skip_note()) return;
    if (accept("{")) {
      body.emplace_back(Brace::Open);
      while (!accept("}")) statement(body);
      body.emplace_back(Brace::Close);
    } else if (const std::optional<Space> space = accept_space()) {
      const Variable common = attributes(*space);
      do {
        body.emplace_back(declarator(common));
      } while (accept(","));
      expect(";");
    } else {
      body.push_back(instruction_or_label());
    }
  }

  Statement instruction_or_label() {
    Instruction instruction{.line = line()};
    if (accept("@")) instruction.guard = operand();
    instruction.opcode = name();
    if (accept(":")) return Label{instruction.opcode};
    instruction.operands = operands(";");
    return instruction;
  }

  std::vector<Operand> operands(std::string_view end) {
    std::vector<Operand> list;
    while (!accept(end)) {
      if (!list.empty()) expect(",");
      list.push_back(operand());
    }
    return list;
  }

  Operand operand() {
    if (accept("{")) return {.form = Form::List, .items = operands("}")};
    if (accept("(")) return {.form = Form::List, .items = operands(")")};
    if (accept("[")) {
      Operand address = operand();
      address.form = Form::Address;
      expect("]");
      return address;
    }
    if (peek().find_first_of("-0123456789") == 0) return number();
    Operand named{.form = Form::Name, .is_negated = accept("!")};
    named.name = name();
    if (accept("+")) named.value = number().value;
    if (accept("|")) return {.form = Form::List, .items = {named, operand()}};
    return named;
  }
};

}  // namespace

const Function* Module::find(std::string_view name) const {
  const auto found = std::ranges::find(functions, name, &Function::name);
  return found == functions.end() ? nullptr : &*found;
}

Module parse(std::string_view text) { return Parser(text).module(); }

}  // namespace ingot::stand_in::syntax
