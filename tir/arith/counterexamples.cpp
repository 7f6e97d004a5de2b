#include "tir/arith/counterexamples.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ingot::tir {

namespace {

constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

double if_exact(double value) { return std::abs(value) < 0x1p50 ? value : kNoValue; }

double calculate(Op op, double left, double right) {
  if (std::isnan(left + right)) return kNoValue;
  switch (op) {
    case Op::Add: return if_exact(left + right);
    case Op::Sub: return if_exact(left - right);
    case Op::Mul: return if_exact(left * right);
    case Op::Div: return if_exact(std::trunc(left / right));
    case Op::Rem: return left - if_exact(std::trunc(left / right)) * right;
    case Op::FloorDiv: return if_exact(std::floor(left / right));
    case Op::FloorMod: return left - if_exact(std::floor(left / right)) * right;
    case Op::Min: return std::min(left, right);
    default: return std::max(left, right);
  }
}

}  // namespace

bool Counterexamples::refute(const Polynomial& goal, const Analyzer& analyzer) {
  if (!slack_) {
    Samples slack{};
    const auto require = [&](const Polynomial& polynomial, double least) {
      const Samples values = sample(polynomial, analyzer);
      for (size_t i = 0; i < slack.size(); ++i) slack[i] = calculate(Op::Min, slack[i], values[i] - least);
    };
    for (const Polynomial& fact : analyzer.facts_) require(fact, 0);
    for (const Analyzer::Range& range : analyzer.ranges_) {
      if (!range.extent.is_constant() || range.extent.constant() < 1) require(range.extent, 1);
    }
    slack_ = slack;
  }
  const Samples values = sample(goal, analyzer);
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] < 0 && (*slack_)[i] >= 0) return true;
  }
  return false;
}

Counterexamples::Samples Counterexamples::sample(const Polynomial& polynomial, const Analyzer& analyzer) {
  Samples sum{};
  for (const Polynomial::Term& term : polynomial.terms()) {
    Samples product;
    product.fill(static_cast<double>(term.coefficient));
    for (const Expr& atom : term.atoms) {
      const Samples& factor = sample(atom, analyzer);
      for (size_t i = 0; i < sum.size(); ++i) product[i] *= factor[i];
    }
    for (size_t i = 0; i < sum.size(); ++i) sum[i] += if_exact(product[i]);
  }
  return sum;
}

const Counterexamples::Samples& Counterexamples::sample(const Expr& expr, const Analyzer& analyzer) {
  if (const auto known = samples_.find(expr); known != samples_.end()) return known->second;
  Samples values;
  if (expr.is_integer()) {
    values.fill(if_exact(static_cast<double>(expr.integer())));
  } else if (expr.op() >= Op::Add && expr.op() <= Op::Max) {
    const Samples& left = sample(expr.operand(0), analyzer);
    const Samples& right = sample(expr.operand(1), analyzer);
    for (size_t i = 0; i < values.size(); ++i) values[i] = calculate(expr.op(), left[i], right[i]);
  } else if (expr.is(Op::Neg)) {
    values = sample(Polynomial(expr), analyzer);
  } else if (expr.is(Op::Select) || expr.is(Op::IfElse)) {
    // The prover does not look at the condition either.
    const Samples& otherwise = sample(expr.operand(2), analyzer);
    values = sample(expr.operand(1), analyzer);
    for (size_t i = 1; i < values.size(); i += 2) values[i] = otherwise[i];
  } else {
    return samples_.emplace(expr, choose(expr, analyzer)).first->second;
  }
  // The analyzer may know more of an atom than its formula says, by taking divisors to be positive.
  if (expr.op() > Op::Mul && !expr.is(Op::Neg)) {
    const Bounds bounds = analyzer.atom_bounds(expr);
    for (double& value : values) {
      if (value < static_cast<double>(bounds.min) || value > static_cast<double>(bounds.max))
        value = kNoValue;
    }
  }
  return samples_.emplace(expr, values).first->second;
}

/// Conditions fail at the ends of a range, if anywhere. The choice follows from names and positions alone, so
/// that it is the same in every run.
Counterexamples::Samples Counterexamples::choose(const Expr& atom, const Analyzer& analyzer) {
  constexpr double kSmall = 5;
  constexpr double kLarge = 2000;
  const Bounds bounds = analyzer.atom_bounds(atom);
  const Analyzer::Range* range = analyzer.range_of(atom);
  const double least = bounds.min == Bounds::kNoMin ? std::min(-kLarge / 2, static_cast<double>(bounds.max))
                                                    : if_exact(static_cast<double>(bounds.min));
  Samples ends;
  if (range != nullptr) ends = sample(range->extent, analyzer);
  uint64_t state = std::hash<std::string>()(atom->name) + (range ? range - analyzer.ranges_.data() : 0);
  Samples values;
  for (size_t i = 0; i < values.size(); ++i) {
    state = state * 6364136223846793005 + 1442695040888963407;
    const double share = static_cast<double>(state >> 40) * 0x1p-24;
    const double end = range != nullptr ? ends[i] : least + (i % 4 == 0 ? kSmall : kLarge);
    const double count = std::min(end, static_cast<double>(bounds.max) + 1) - least;
    const double step = std::floor(count * (range != nullptr ? 3 * share - 1 : share));
    values[i] = count >= 1 ? least + std::clamp(step, 0.0, count - 1) : kNoValue;
  }
  return values;
}

}  // namespace ingot::tir
