#include "tir/text/lexer.h"

#include <algorithm>
#include <charconv>

#include "runtime/io/foreign_file.h"
#include "tir/text/syntax.h"

namespace ingot::tir {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
/// Text that is copied from a web page often has these for spaces.
constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
constexpr int kDeepestNesting = 400;
/// How much of a long line an error shows on each side of the caret.
constexpr size_t kExcerptReach = 100;

bool is_digit(char character) { return character >= '0' && character <= '9'; }
bool ends_line(char character) { return character == '\n' || character == '\r'; }
/// In UTF-8, every byte but a continuation starts a character.
bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }

}  // namespace

Lexer::Lexer(std::string_view source, std::string file_name)
    : source_(source), file_name_(std::move(file_name)) {
  scan();
}

char Lexer::character(size_t ahead) const {
  return position_ + ahead < source_.size() ? source_[position_ + ahead] : '\0';
}

void Lexer::scan() {
  token_ = {.starts_line = position_ == 0, .previous_end = position_};
  for (bool in_comment = false; position_ < source_.size(); ++position_) {
    const char next = character();
    token_.starts_line |= ends_line(next);
    in_comment = next == '#' || (in_comment && !ends_line(next));
    if (source_.substr(position_).starts_with(kNoBreakSpace)) {
      position_ += kNoBreakSpace.size() - 1;
    } else if (source_.substr(position_).starts_with(kByteOrderMark)) {
      // Files that are joined have one each.
      position_ += kByteOrderMark.size() - 1;
    } else if (!in_comment && next != ' ' && next != '\t' && !ends_line(next)) {
      break;
    }
  }
  token_.offset = position_;
  if (position_ == source_.size()) return;
  if (character() == '"') return scan_string();
  if (is_digit(character())) {
    scan_number();
  } else if (starts_word(character())) {
    token_.kind = Token::Kind::Word;
    while (continues_word(character())) ++position_;
  } else {
    static constexpr std::string_view kPairs[] = {"==", "!=", "<=", ">=", "<<", ">>",
                                                  "//", "+=", "-=", "*=", "->"};
    token_.kind = Token::Kind::Symbol;
    const bool is_pair = std::ranges::count(kPairs, source_.substr(position_, 2)) != 0;
    if (!is_pair && std::string_view("()[]{}<>,:;=+-*/%&|^~@?").find(character()) == std::string_view::npos) {
      const auto code = static_cast<unsigned char>(character());
      if (code >= 0x80) fail(token_, "only names in double quotes, and comments, may go beyond ASCII");
      fail(token_, code > ' ' && code < 0x7f ? fmt::format("`{}` has no meaning here", character())
                                             : fmt::format("the byte {:#04x} has no meaning here", code));
    }
    position_ += is_pair ? 2 : 1;
  }
  token_.text = source_.substr(token_.offset, position_ - token_.offset);
}

void Lexer::scan_number() {
  const auto skip = [&](std::string_view digits) {
    position_ = std::min(source_.find_first_not_of(digits, position_), source_.size());
  };
  constexpr std::string_view kDigits = "0123456789";
  token_.kind = Token::Kind::Integer;
  if (character() == '0' && character(1) == 'x') {
    position_ += 2;
    skip("0123456789abcdefABCDEF");
  } else {
    skip(kDigits);
    if (character() == '.') {
      token_.kind = Token::Kind::Float;
      ++position_;
      skip(kDigits);
    }
    const size_t sign = character(1) == '+' || character(1) == '-' ? 1 : 0;
    if ((character() == 'e' || character() == 'E') && is_digit(character(1 + sign))) {
      token_.kind = Token::Kind::Float;
      position_ += 1 + sign;
      skip(kDigits);
    }
  }
  if (continues_word(character()) || source_[position_ - 1] == 'x') fail(token_, "this is not a number");
}

void Lexer::scan_string() {
  token_.kind = Token::Kind::String;
  for (++position_; character() != '"'; ++position_) {
    if (position_ >= source_.size() || ends_line(character())) fail(token_, "this string is never closed");
    if (character() != '\\') {
      token_.text += character();
    } else if (character(1) == '"' || character(1) == '\\') {
      token_.text += source_[++position_];
    } else {
      const char digits[] = {character(2), character(3)};
      unsigned code = 0;
      if (character(1) != 'x' || std::from_chars(digits, digits + 2, code, 16).ptr != digits + 2) {
        fail({.offset = position_}, R"(the escapes are \", \\ and \x with two hexadecimal digits)");
      }
      token_.text += static_cast<char>(code);
      position_ += 3;
    }
  }
  ++position_;
}

Token Lexer::next() {
  Token taken = std::move(token_);
  scan();
  return taken;
}

bool Lexer::accept(std::string_view spelling) {
  if (!at(spelling)) return false;
  scan();
  return true;
}

Token Lexer::expect(std::string_view spelling) {
  if (!at(spelling)) fail_expected(fmt::format("`{}`", spelling));
  return next();
}

Token Lexer::expect_name(std::string_view what) {
  const bool is_word = token_.kind == Token::Kind::Word && !is_keyword(token_.text);
  if (!is_word && token_.kind != Token::Kind::String) fail_expected(what);
  return next();
}

int64_t Lexer::expect_integer(std::string_view what) {
  if (token_.kind != Token::Kind::Integer) fail_expected(what);
  const std::optional<uint64_t> value = parse_unsigned(token_.text);
  if (!value || static_cast<int64_t>(*value) < 0) fail(token_, "this number is too large");
  scan();
  return static_cast<int64_t>(*value);
}

bool Lexer::accept_version() {
  if (!at("version")) return false;
  // In a schedule, the word may also name a result.
  Lexer ahead = *this;
  ahead.scan();
  const Token& number = ahead.token_;
  if (number.kind != Token::Kind::Integer && number.kind != Token::Kind::Float) return false;
  const uint64_t version = number.kind == Token::Kind::Integer ? parse_unsigned(number.text).value_or(0) : 0;
  if (version < 1 || version > kTextVersion) {
    fail(number, fmt::format("this text has format version {}, and this Ingot reads version {}", number.text,
                             kTextVersion));
  }
  ahead.scan();
  *this = std::move(ahead);
  return true;
}

std::string Lexer::located(size_t offset, std::string_view message) const {
  std::string_view before = source_.substr(0, offset);
  if (before.starts_with(kByteOrderMark)) before.remove_prefix(kByteOrderMark.size());
  const auto line = std::max(std::ranges::count(before, '\n'), std::ranges::count(before, '\r')) + 1;
  before.remove_prefix(before.find_last_of("\r\n") + 1);  // On the first line, npos + 1 is 0.
  const auto column = std::ranges::count_if(before, starts_character) + 1;
  before.remove_prefix(before.size() - std::min(before.size(), kExcerptReach));
  std::string_view after = source_.substr(offset, kExcerptReach);
  after = after.substr(0, after.find_first_of("\r\n"));

  std::string excerpt = fmt::format("{}{}", before, after);
  std::ranges::replace_if(excerpt, [](unsigned char byte) { return byte < ' ' && byte != '\t'; }, '?');
  std::string margin;
  for (const char byte : before) {
    if (starts_character(byte)) margin += byte == '\t' ? '\t' : ' ';
  }
  return fmt::format("{}:{}:{}: {}\n  {}\n  {}^", file_name_, line, column, message, excerpt, margin);
}

void Lexer::fail(const Token& token, std::string_view message) const {
  if (const std::optional<std::string> kind = runtime::describe_foreign_file(source_))
    throw Error("\"{}\" is not a tensor program or a schedule: {}", file_name_, *kind);
  throw Error(located(token.offset, message));
}

void Lexer::fail_expected(std::string_view what) const {
  const std::string found = at_end()                             ? "the end of the text"
                            : token_.kind == Token::Kind::String ? in_quotes(token_.text)
                                                                 : "`" + token_.text + "`";
  fail(token_, fmt::format("expected {}, but found {}", what, found));
}

Lexer::Nested::Nested(Lexer& lexer) : lexer_(lexer) {
  if (lexer.depth_ == kDeepestNesting)
    lexer.fail(lexer.peek(), fmt::format("this is nested too deeply: the limit is {}", kDeepestNesting));
  ++lexer.depth_;
}

}  // namespace ingot::tir
