#include "frontend/operators/math/einsum.h"

#include <algorithm>
#include <cctype>

#include "frontend/operators/common.h"

namespace ingot::frontend {
namespace {

/// One character for each dimension. Those under an ellipsis get the codes 1, 2, ... from the right.
using Labels = std::string;

struct Term {
  Value value;
  Labels labels;
};

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

/// The distinct labels that pass a test.
Labels those(const Labels& labels, const std::function<bool(char)>& test) {
  Labels result;
  for (const char label : labels) {
    if (test(label) && !has(result, label)) result += label;
  }
  return result;
}

Labels ellipsis_labels(size_t count) {
  Labels labels;
  for (size_t code = count; code > 0; --code) labels += static_cast<char>(code);
  return labels;
}

Labels parse_labels(std::string text, size_t ellipsis_rank) {
  const size_t ellipsis = text.find("...");
  if (ellipsis != std::string::npos) text.erase(ellipsis, 3);
  if (!std::ranges::all_of(text, [](unsigned char letter) { return std::isalpha(letter) != 0; })) {
    throw Error(R"(the equation has "{}" where it needs letters)", text);
  }
  return ellipsis == std::string::npos ? text : text.insert(ellipsis, ellipsis_labels(ellipsis_rank));
}

Shape extents_of(const Term& term, const Labels& labels) {
  Shape shape;
  for (const char label : labels) shape.push_back(term.value.shape()[term.labels.find(label)]);
  return shape;
}

Value arranged(Builder& builder, const Term& term, const Labels& order) {
  graph::Permutation permutation;
  for (const char label : order) permutation.push_back(term.labels.find(label));
  return transpose(builder, term.value, permutation);
}

Term take_diagonals(Builder& builder, const Term& term) {
  const Labels distinct = those(term.labels, [](char) { return true; });
  if (distinct == term.labels) return term;
  require_shape(builder, term.value, extents_of(term, term.labels), "an input with a repeated letter");
  const auto element = [distinct, labels = term.labels](Definition& definition, const Indices& i) {
    Indices source;
    for (const char label : labels) source.push_back(i[distinct.find(label)]);
    return definition.input(0)(source);
  };
  return {compute(builder, "diagonal", {term.value}, extents_of(term, distinct), element), distinct};
}

Term sum_unneeded(Builder& builder, const Term& term, const Labels& needed) {
  std::vector<size_t> axes;
  for (size_t i = 0; i < term.labels.size(); ++i) {
    if (!has(needed, term.labels[i])) axes.push_back(i);
  }
  if (axes.empty()) return term;
  return {reduce(builder, term.value, Reduce::Kind::Sum, axes, false),
          those(term.labels, [&](char label) { return has(needed, label); })};
}

Term contract(Builder& builder, Term left, Term right, const Labels& needed) {
  left = sum_unneeded(builder, left, needed + right.labels);
  right = sum_unneeded(builder, right, needed + left.labels);
  const Labels batch =
      those(left.labels, [&](char label) { return has(right.labels, label) && has(needed, label); });
  const Labels inner = those(left.labels, [&](char label) { return !has(needed, label); });
  const Labels rows = those(left.labels, [&](char label) { return !has(right.labels, label); });
  const Labels columns = those(right.labels, [&](char label) { return !has(left.labels, label); });
  const Shape depth = broadcast_shapes(builder, {extents_of(left, inner), extents_of(right, inner)});

  const auto matrices = [&](const Term& term, const Labels& order, const Shape& first, const Shape& second) {
    const Shape leading = extents_of(term, batch);
    const Value full = broadcast_to(builder, arranged(builder, term, order), join({leading, first, second}));
    return reshape(builder, full, join({leading, {volume(first), volume(second)}}));
  };
  const Shape height = extents_of(left, rows);
  const Shape width = extents_of(right, columns);
  const Value a = matrices(left, batch + rows + inner, height, depth);
  const Value b = matrices(right, batch + inner + columns, depth, width);
  const Value product = inner.empty() ? multiply(builder, a, b) : matmul(builder, a, b);
  return {reshape(builder, product, join({part(product.shape(), 0, batch.size()), height, width})),
          batch + rows + columns};
}

std::vector<Term> parse_terms(const std::string& text, const std::vector<Value>& inputs) {
  if (std::ranges::count(text, ',') + 1 != inputs.size()) {
    throw Error("the equation does not have one term for each of the {} inputs", inputs.size());
  }
  std::vector<Term> terms;
  size_t start = 0;
  for (const Value& input : inputs) {
    const std::string term = text.substr(start, text.find(',', start) - start);
    start += term.size() + 1;
    const size_t named = parse_labels(term, 0).size();
    terms.push_back({input, parse_labels(term, input.rank() - std::min(named, input.rank()))});
    if (terms.back().labels.size() != input.rank()) {
      throw Error(R"(the term "{}" does not fit {})", term, to_string(input.type()));
    }
  }
  return terms;
}

/// Without an arrow, the result has the ellipsis and then, in order, the letters that appear once.
Labels result_labels(const std::string& equation, size_t arrow, const Labels& all) {
  const size_t ellipsis_rank = those(all, [](char label) { return label < 'A'; }).size();
  if (arrow == std::string::npos) {
    Labels single =
        those(all, [&](char label) { return label >= 'A' && std::ranges::count(all, label) == 1; });
    std::ranges::sort(single);
    return ellipsis_labels(ellipsis_rank) + single;
  }
  const Labels result = parse_labels(equation.substr(arrow + 2), ellipsis_rank);
  if (those(result, [&](char label) { return has(all, label); }) != result) {
    throw Error("each letter of the result must appear once in it, and in an input");
  }
  return result;
}

}  // namespace

Value einsum(Builder& builder, std::string equation, const std::vector<Value>& inputs) {
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::vector<Term> terms = parse_terms(equation.substr(0, arrow), inputs);
  const auto labels_from = [&](size_t first) {
    Labels labels;
    for (size_t i = first; i < terms.size(); ++i) labels += terms[i].labels;
    return labels;
  };
  const Labels result = result_labels(equation, arrow, labels_from(0));
  Term total = take_diagonals(builder, terms[0]);
  for (size_t i = 1; i < terms.size(); ++i) {
    total = contract(builder, total, take_diagonals(builder, terms[i]), result + labels_from(i + 1));
  }
  return arranged(builder, sum_unneeded(builder, total, result), result);
}

}  // namespace ingot::frontend
