// libingot_text. It is apart from the runtime so that only a model with regular expressions or changes of
// case pays for RE2 and for Unicode's tables.

#include <re2/re2.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "runtime/host/text_library.h"

namespace ingot::text {
namespace {

using runtime::LetterCase;

RE2::Options regex_options() {
  RE2::Options options;
  options.set_longest_match(true);
  options.set_log_errors(false);
  return options;
}

class Regex : public runtime::Regex {
 public:
  explicit Regex(std::string_view pattern) : regex_({pattern.data(), pattern.size()}, regex_options()) {}

  std::string fault() const override { return regex_.error(); }

  bool matches_all_of(std::string_view text) const final {
    return RE2::FullMatch({text.data(), text.size()}, regex_);
  }

  std::optional<std::string_view> find(std::string_view text, size_t start) const override {
    re2::StringPiece match;
    if (!regex_.Match({text.data(), text.size()}, start, text.size(), RE2::UNANCHORED, &match, 1))
      return std::nullopt;
    return std::string_view(match.data(), match.size());
  }

 private:
  RE2 regex_;
};

/// A pattern such as "[a-z0-9_]+", which is what scikit-learn's tokenizers become. RE2 searches forwards and
/// then backwards for each match, which takes several times as long as a table of bytes.
class RunOfAscii final : public Regex {
 public:
  static bool is_form_of(std::string_view pattern) {
    return Regex(R"(\[[^][\\^[:^ascii:]]+\]\+)").matches_all_of(pattern);
  }

  explicit RunOfAscii(std::string_view pattern) : Regex(pattern) {
    for (int byte = 0; byte < 0x80; ++byte)
      is_member_[byte] = matches_all_of(std::string(1, static_cast<char>(byte)));
  }

  std::optional<std::string_view> find(std::string_view text, size_t start) const override {
    const auto is_member = [this](char byte) { return is_member_[static_cast<uint8_t>(byte)]; };
    const auto* const first = std::find_if(text.begin() + start, text.end(), is_member);
    if (first == text.end()) return std::nullopt;
    return std::string_view(first, std::find_if_not(first, text.end(), is_member));
  }

 private:
  std::array<bool, 256> is_member_{};
};

utf8proc_int32_t in_case(utf8proc_int32_t character, LetterCase wanted) {
  if (wanted == LetterCase::Lower) return utf8proc_tolower(character);
  // utf8proc gives the sharp s a capital, which Unicode's mapping does not.
  return character == U'\u00DF' ? character : utf8proc_toupper(character);
}

class Library final : public runtime::TextLibrary {
 public:
  std::unique_ptr<runtime::Regex> compile(std::string_view pattern) const override {
    if (RunOfAscii::is_form_of(pattern)) return std::make_unique<RunOfAscii>(pattern);
    return std::make_unique<Regex>(pattern);
  }

  void change_case(std::string_view text, LetterCase wanted, std::string& result) const override {
    result.clear();
    while (!text.empty()) {
      utf8proc_int32_t character = 0;
      const utf8proc_ssize_t taken = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                                      std::ssize(text), &character);
      if (taken <= 0) return;
      text.remove_prefix(taken);
      std::array<utf8proc_uint8_t, 4> bytes{};
      result.append(bytes.begin(),
                    bytes.begin() + utf8proc_encode_char(in_case(character, wanted), bytes.data()));
    }
  }
};

}  // namespace
}  // namespace ingot::text

const ingot::runtime::TextLibrary* ingot_text_library() {
  static const ingot::text::Library library;
  return &library;
}
