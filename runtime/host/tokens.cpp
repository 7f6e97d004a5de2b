// Host functions that cut each string into a row of others.

#include <algorithm>

#include "runtime/core/interruption.h"
#include "runtime/core/utf8.h"
#include "runtime/host/built_in.h"
#include "runtime/host/text_library.h"

namespace ingot::runtime {
namespace {

using Pieces = std::vector<std::string_view>;

constexpr std::string_view kWhitespace = " \t\n\v\f\r";
constexpr size_t kNowhere = std::string_view::npos;

/// The pieces of each of an input's strings. It keeps its memory from call to call.
class Rows {
 public:
  /// `cut(text, pieces)` appends those of one string.
  template <typename Cut>
  void fill(const Tensor& input, const Cut& cut) {
    pieces_.clear();
    lengths_.clear();
    shape_ = input.shape();
    for (const StringElement element : input.values<const StringElement>()) {
      const size_t before = pieces_.size();
      cut(element.view(), pieces_);
      lengths_.push_back(static_cast<int64_t>(pieces_.size() - before));
    }
    shape_.push_back(lengths_.empty() ? 0 : std::ranges::max(lengths_));
  }

  const std::vector<int64_t>& lengths() const { return lengths_; }
  int64_t longest() const { return shape_.back(); }

  /// Makes output 0, which has one more axis than the input.
  void write(HostFrame& frame, std::string_view padding) const {
    StringPool& pool = frame.strings();
    const StringElement pad = pool.add(padding);
    auto next = frame.output<StringElement>(0, shape_).begin();
    auto piece = pieces_.begin();
    for (const int64_t length : lengths_) {
      for (int64_t left = length; left > 0; --left) *next++ = pool.add(*piece++);
      next = std::fill_n(next, longest() - length, pad);
    }
  }

 private:
  Pieces pieces_;
  std::vector<int64_t> lengths_;
  std::vector<int64_t> shape_;
};

void split_at_whitespace(std::string_view text, uint64_t most_splits, Pieces& pieces) {
  text = text.substr(0, text.find_last_not_of(kWhitespace) + 1);
  for (size_t start = text.find_first_not_of(kWhitespace); start != kNowhere; --most_splits) {
    const size_t end = most_splits == 0 ? kNowhere : text.find_first_of(kWhitespace, start);
    pieces.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(kWhitespace, end);
  }
}

void split_at(std::string_view delimiter, std::string_view text, uint64_t most_splits, Pieces& pieces) {
  if (text.empty()) return;
  for (size_t end = 0; most_splits > 0 && (end = text.find(delimiter)) != kNowhere; --most_splits) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + delimiter.size());
  }
  pieces.push_back(text);
}

class Tokenizer {
 public:
  explicit Tokenizer(const HostAttributes& attributes)
      : padding_(attributes.get<std::string>("padding")),
        least_characters_(std::max<int64_t>(attributes.get<int64_t>("least_characters"), 1)),
        has_marks_(attributes.get<int64_t>("marks") != 0) {
    require_utf8(padding_, "the padding");
    if (const auto& pattern = attributes.get<std::string>("pattern"); !pattern.empty())
      token_ = compile_regex(pattern);
    for (const std::string& pattern : attributes.get<std::vector<std::string>>("separators"))
      separators_.push_back(compile_regex(pattern));
  }

  void operator()(HostFrame& frame) {
    rows_.fill(frame.input(0), [this](std::string_view text, Pieces& tokens) {
      if (has_marks_) tokens.emplace_back("\x02");
      cut(text, tokens);
      if (has_marks_) tokens.emplace_back("\x03");
    });
    // With no token anywhere, there are no marks either.
    if (has_marks_ && rows_.longest() == 2) rows_.fill(frame.input(0), [](std::string_view, Pieces&) {});
    rows_.write(frame, padding_);
  }

 private:
  void cut(std::string_view text, Pieces& tokens) {
    check_interruption();
    if (token_) return find_tokens(text, tokens);
    if (!separators_.empty()) return separate(text, tokens);
    for (size_t start = 0, end = 0; start < text.size(); start = end) {
      end = next_character(text, start);
      tokens.push_back(text.substr(start, end - start));
    }
  }

  void find_tokens(std::string_view text, Pieces& tokens) const {
    for (size_t start = 0; start < text.size();) {
      const std::optional<std::string_view> match = token_->find(text, start);
      if (!match) return;
      const size_t position = match->data() - text.data();
      start = keep(*match, tokens) ? position + match->size() : next_character(text, position);
    }
  }

  /// Each separator cuts up what the ones before it have left.
  void separate(std::string_view whole, Pieces& tokens) {
    const size_t first = tokens.size();
    tokens.push_back(whole);
    for (const std::shared_ptr<const Regex>& separator : separators_) {
      uncut_.assign(tokens.begin() + static_cast<ptrdiff_t>(first), tokens.end());
      tokens.resize(first);
      for (const std::string_view text : uncut_) {
        for (size_t start = 0; start < text.size();) {
          const std::string_view match = separator->find(text, start).value_or(text.substr(text.size()));
          const size_t position = match.data() - text.data();
          keep(text.substr(start, position - start), tokens);
          start = match.empty() ? next_character(text, position) : position + match.size();
        }
      }
    }
  }

  bool keep(std::string_view token, Pieces& tokens) const {
    if (count_characters(token) < least_characters_) return false;
    require_utf8(token, "a token");  // A pattern may match single bytes.
    tokens.push_back(token);
    return true;
  }

  std::string_view padding_;
  size_t least_characters_;
  bool has_marks_;
  /// With neither, each character is a token.
  std::shared_ptr<const Regex> token_;
  std::vector<std::shared_ptr<const Regex>> separators_;
  Rows rows_;
  Pieces uncut_;
};

}  // namespace

BoundHostFunction bind_split(const HostAttributes& attributes) {
  const std::string_view delimiter = attributes.get<std::string>("delimiter");
  require_utf8(delimiter, "the delimiter");
  // A negative number, which sets no limit, becomes a vast one.
  const auto most_splits = static_cast<uint64_t>(attributes.get<int64_t>("most_splits"));
  return [delimiter, most_splits, rows = Rows()](HostFrame& frame) mutable {
    rows.fill(frame.input(0), [&](std::string_view text, Pieces& pieces) {
      delimiter.empty() ? split_at_whitespace(text, most_splits, pieces)
                        : split_at(delimiter, text, most_splits, pieces);
    });
    rows.write(frame, "");
    std::ranges::copy(rows.lengths(), frame.output<int64_t>(1, frame.input(0).shape()).begin());
  };
}

BoundHostFunction bind_tokenize(const HostAttributes& attributes) { return Tokenizer(attributes); }

}  // namespace ingot::runtime
