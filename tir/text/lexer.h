#pragma once

#include <string>
#include <string_view>

#include "runtime/core/error.h"

namespace ingot::tir {

/// The version of the text of programs and schedules. Text that does not say is of version 1.
inline constexpr int64_t kTextVersion = 1;

struct Token {
  enum class Kind : uint8_t { Word, String, Integer, Float, Symbol, End };

  /// Whether it is this word or symbol. A string never is.
  bool is(std::string_view spelling) const { return kind != Kind::String && text == spelling; }

  Kind kind = Kind::End;
  /// As written, except that a string has lost its quotes and escapes.
  std::string text;
  /// In bytes from the start of the source.
  size_t offset = 0;
  /// Whether it is the first token on its line.
  bool starts_line = false;
  /// Where the token before it ends.
  size_t previous_end = 0;
};

/// Splits the text of programs and schedules into tokens, skipping white space and `#` comments.
/// Copying one saves its position, for looking ahead.
class Lexer {
 public:
  /// `source` must outlive the lexer. `file_name` is for errors.
  Lexer(std::string_view source, std::string file_name);

  const Token& peek() const { return token_; }
  bool at(std::string_view spelling) const { return token_.is(spelling); }
  bool at_end() const { return token_.kind == Token::Kind::End; }
  Token next();

  /// Takes the word or symbol if it comes next.
  bool accept(std::string_view spelling);
  Token expect(std::string_view spelling);
  /// Takes a word that is no keyword, or a string. `what` is for the error, as in "a loop's name".
  Token expect_name(std::string_view what);
  /// Takes an integer with no sign.
  int64_t expect_integer(std::string_view what);
  /// Takes a mark such as `version 1` if one comes next, and fails unless that version can be read.
  bool accept_version();

  /// Calls `item` for each entry of a list with commas, up to and including `closer`.
  template <typename Item>
  void list_until(std::string_view closer, Item item) {
    while (!accept(closer)) {
      item();
      if (!at(closer) && !accept(",")) fail_expected("`,` or `" + std::string(closer) + "`");
    }
  }

  /// "file:line:column: message", then the line, then a caret under `offset`.
  std::string located(size_t offset, std::string_view message) const;
  /// If the text is plainly a file of another kind, the error says that instead.
  [[noreturn]] void fail(const Token& token, std::string_view message) const;
  /// Fails at the next token, saying what it is and what was wanted.
  [[noreturn]] void fail_expected(std::string_view what) const;

  /// Counts a level of nesting for as long as it lives, and fails before the stack could overflow.
  class Nested {
   public:
    explicit Nested(Lexer& lexer);
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --lexer_.depth_; }

   private:
    Lexer& lexer_;
  };

 private:
  char character(size_t ahead = 0) const;
  void scan();
  void scan_number();
  void scan_string();

  std::string_view source_;
  std::string file_name_;
  size_t position_ = 0;
  int depth_ = 0;
  Token token_;
};

}  // namespace ingot::tir
