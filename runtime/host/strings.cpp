// Host functions that take strings one by one.

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "runtime/core/utf8.h"
#include "runtime/host/built_in.h"
#include "runtime/host/text_library.h"

namespace ingot::runtime {
namespace {

using Strings = std::vector<std::string>;

/// Makes output 0 from each element of input 0.
template <typename Result, typename Map>
void map_strings(HostFrame& frame, const Map& map) {
  const Tensor& input = frame.input(0);
  std::ranges::transform(input.values<const StringElement>(), frame.output<Result>(0, input.shape()).begin(),
                         map);
}

/// The same with the text of two inputs.
template <typename Result, typename Map>
void map_pairs(HostFrame& frame, const Map& map) {
  const Tensor& left = frame.input(0);
  const Tensor& right = frame.input(1);
  if (left.shape() != right.shape())
    throw Error("{} and {} differ in shape", left.type_name(), right.type_name());
  std::ranges::transform(left.values<const StringElement>(), right.values<const StringElement>(),
                         frame.output<Result>(0, left.shape()).begin(), map, &StringElement::view,
                         &StringElement::view);
}

class Normalizer {
 public:
  explicit Normalizer(const HostAttributes& attributes)
      : library_(attributes.get<int64_t>("ascii") != 0 ? nullptr : &text_library()),
        is_case_sensitive_(attributes.get<int64_t>("case_sensitive") != 0) {
    if (const auto& name = attributes.get<std::string>("case"); !name.empty())
      result_case_ = name == "upper" ? LetterCase::Upper : LetterCase::Lower;
    for (const std::string& word : attributes.get<Strings>("stopwords")) {
      require_utf8(word, "a stop word");
      stopwords_.insert(comparable(word));
    }
  }

  void operator()(HostFrame& frame) {
    kept_.clear();
    for (const StringElement element : frame.input(0).values<const StringElement>()) {
      if (!stopwords_.empty() && stopwords_.contains(comparable(element.view()))) continue;
      kept_.push_back(result_case_ ? frame.strings().add(in_case(element.view(), *result_case_)) : element);
    }
    if (kept_.empty() && !stopwords_.empty()) kept_.emplace_back();
    const int64_t shape[] = {std::ssize(kept_)};
    std::ranges::copy(kept_, frame.output<StringElement>(0, shape).begin());
  }

 private:
  // What these two give lasts until the next call of either.

  const std::string& comparable(std::string_view text) {
    return is_case_sensitive_ ? changed_.assign(text) : in_case(text, LetterCase::Lower);
  }

  const std::string& in_case(std::string_view text, LetterCase wanted) {
    const auto first = static_cast<uint8_t>(wanted == LetterCase::Lower ? 'A' : 'a');
    uint8_t bits = 0;
    changed_.assign(text);
    for (char& byte : std::span(changed_)) {
      bits |= static_cast<uint8_t>(byte);
      byte = static_cast<char>(static_cast<uint8_t>(byte - first) < 26 ? byte ^ ('a' - 'A') : byte);
    }
    if (bits >= 0x80 && library_ != nullptr) library_->change_case(text, wanted, changed_);
    return changed_;
  }

  /// Null if only ASCII's letters have a case.
  const TextLibrary* library_;
  bool is_case_sensitive_;
  std::optional<LetterCase> result_case_;
  std::unordered_set<std::string> stopwords_;
  std::string changed_;
  std::vector<StringElement> kept_;
};

}  // namespace

BoundHostFunction bind_concatenate(const HostAttributes&) {
  return [joined = std::string()](HostFrame& frame) mutable {
    map_pairs<StringElement>(frame, [&](std::string_view left, std::string_view right) {
      return frame.strings().add(joined.assign(left).append(right));
    });
  };
}

BoundHostFunction bind_equal(const HostAttributes&) {
  return [](HostFrame& frame) { map_pairs<bool>(frame, std::equal_to()); };
}

BoundHostFunction bind_find(const HostAttributes& attributes) {
  const auto& keys = attributes.get<Strings>("keys");
  std::unordered_map<std::string_view, int64_t> positions(2 * keys.size());
  for (size_t position = 0; position < keys.size(); ++position)
    positions[keys[position]] = static_cast<int64_t>(position);
  return [positions = std::move(positions)](HostFrame& frame) {
    const auto find = [&](StringElement element) {
      const auto found = positions.find(element.view());
      return found == positions.end() ? -1 : found->second;
    };
    // Padding is one string many times over.
    StringElement latest;
    int64_t position = find(latest);
    map_strings<int64_t>(frame, [&](StringElement element) {
      if (!element.is(latest)) position = find(latest = element);
      return position;
    });
  };
}

BoundHostFunction bind_match(const HostAttributes& attributes) {
  const std::shared_ptr<const Regex> regex = compile_regex(attributes.get<std::string>("pattern"));
  return [regex](HostFrame& frame) {
    map_strings<bool>(frame, [&](StringElement element) { return regex->matches_all_of(element.view()); });
  };
}

BoundHostFunction bind_normalize(const HostAttributes& attributes) { return Normalizer(attributes); }

}  // namespace ingot::runtime
