// TfIdfVectorizer. Strings become their positions in a vocabulary, and so are counted as integers are.

#include <algorithm>
#include <unordered_map>

#include "frontend/operators/ml/keys.h"
#include "frontend/operators/text/strings.h"

namespace ingot::frontend {
namespace {

using Integers = std::vector<int64_t>;

/// The tokens of the node's n-grams, one after another, and its input in the same terms.
struct Tokens {
  Integers pool;
  Value input;
};

Tokens tokens_of(const Call& call) {
  const Value& input = call.input(0, 0, 2);
  const std::vector<std::string> words = call.texts("pool_strings");
  Tokens tokens{call.integers("pool_int64s")};
  if (words.empty() == tokens.pool.empty())
    throw Refusal(R"(it must have either "pool_strings" or "pool_int64s")");
  if (words.empty() ? !is_integer(input.dtype()) : input.dtype() != DType::String)
    throw Error("its pool holds {}, but its input is {}", words.empty() ? "integers" : "strings",
                name_of(input.dtype()));
  if (words.empty()) return {std::move(tokens.pool), cast(call.builder, input, DType::I64)};

  std::vector<std::string> vocabulary;
  std::unordered_map<std::string_view, int64_t> positions;
  for (const std::string& word : words) {
    const auto [entry, is_new] = positions.try_emplace(word, vocabulary.size());
    if (is_new) vocabulary.push_back(word);
    tokens.pool.push_back(entry->second);
  }
  tokens.input = find_keys(call.builder, input, Tensor::from_strings({std::ssize(vocabulary)}, vocabulary));
  return tokens;
}

/// That of each n-gram in the pool.
Integers lengths_of(const Call& call, int64_t pool_size) {
  Integers starts = call.integers("ngram_counts");
  starts.push_back(pool_size);
  Integers lengths;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    const int64_t start = starts[length - 1];
    const int64_t end = starts[length];
    if ((length == 1 && start != 0) || end < start || end > pool_size || (end - start) % length != 0) {
      throw Refusal(R"("ngram_counts" puts the {}-grams from {} up to {}, in a pool of {})", length, start,
                    end, pool_size);
    }
    lengths.insert(lengths.end(), (end - start) / length, length);
  }
  return lengths;
}

Results convert_tf_idf_vectorizer(const Call& call) {
  Builder& builder = call.builder;
  const Tokens tokens = tokens_of(call);
  const Integers lengths = lengths_of(call, std::ssize(tokens.pool));
  const Integers columns = call.integers("ngram_indexes");
  std::vector<double> weights = call.numbers("weights");
  if (lengths.empty() || columns.size() != lengths.size() ||
      (!weights.empty() && weights.size() != lengths.size())) {
    throw Refusal("its pool holds {} n-grams, but it has {} indexes and {} weights", lengths.size(),
                  columns.size(), weights.size());
  }
  const auto [first_column, last_column] = std::ranges::minmax(columns);
  if (first_column < 0 || last_column >= tir::kLargestSize)
    throw Refusal(R"("ngram_indexes" holds {}, which is no position)",
                  first_column < 0 ? first_column : last_column);
  const int64_t shortest = call.positive("min_gram_length");
  const int64_t longest = call.positive("max_gram_length");
  if (shortest > longest) throw Refusal("n-grams cannot have from {} to {} tokens", shortest, longest);
  const int64_t most_skips = call.integer("max_skip_count");
  if (most_skips < 0) throw Refusal(R"("max_skip_count" is {}, which is negative)", most_skips);
  call.text("mode");  // It has no default.
  const std::string mode = call.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "TF" || weights.empty()) weights.assign(lengths.size(), 1);

  struct {
    Integers tokens, lengths, columns;
    std::vector<double> weights;
  } counted;
  auto next = tokens.pool.begin();
  for (size_t index = 0; index < lengths.size(); next += lengths[index++]) {
    if (lengths[index] < shortest || lengths[index] > longest) continue;
    counted.tokens.insert(counted.tokens.end(), next, next + lengths[index]);
    counted.lengths.push_back(lengths[index]);
    counted.columns.push_back(columns[index]);
    counted.weights.push_back(weights[index]);
  }
  const int64_t width = last_column + 1;
  HostAttributes attributes{{{"tokens", counted.tokens},
                             {"lengths", counted.lengths},
                             {"columns", counted.columns},
                             {"weights", counted.weights},
                             {"width", width},
                             {"most_skips", most_skips},
                             {"binary", int64_t{mode == "IDF" ? 1 : 0}}}};
  const bool has_rows = tokens.input.rank() == 2;
  const Value rows =
      has_rows ? tokens.input : reshape(builder, tokens.input, {1, volume(tokens.input.shape())});
  const Value counts = call_built_in(builder, "ingot.count_ngrams", std::move(attributes), {rows},
                                     {{DType::F32, {rows.shape()[0], width}}})[0];
  return has_rows ? counts : reshape(builder, counts, {width});
}

}  // namespace

OperatorTable ngram_operators() { return {{"TfIdfVectorizer", convert_tf_idf_vectorizer}}; }

}  // namespace ingot::frontend
