// Primitives that draw the knobs of a schedule at random, and record what they drew.

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "tir/schedule/analysis/path.h"
#include "tir/schedule/names.h"
#include "tir/schedule/schedule.h"
#include "tir/text/printer.h"

namespace ingot::tir {
namespace {

constexpr int64_t kMostTiles = 16;

std::vector<int64_t> divisors_of(int64_t number, int64_t largest) {
  std::vector<int64_t> divisors;
  for (int64_t low = 1; low * low <= number; ++low) {
    if (number % low != 0) continue;
    if (low <= largest) divisors.push_back(low);
    if (low * low != number && number / low <= largest) divisors.push_back(number / low);
  }
  return divisors;
}

bool multiply_to(const std::vector<int64_t>& factors, int64_t product) {
  for (const int64_t factor : factors) {
    if (factor < 1 || product % factor != 0) return false;
    product /= factor;
  }
  return product == 1;
}

}  // namespace

size_t Schedule::draw(size_t count) {
  std::mt19937_64 generator(random_state_);
  random_state_ = generator();
  return generator() % count;
}

std::vector<Var> Schedule::add_samples(Step& step, const std::string& stem) {
  Names names(function_);
  for (const auto& [sample, value] : samples_) names.value(sample->name);
  std::vector<Var> variables;
  for (const int64_t value : step.decision) {
    const std::string number = step.decision.size() > 1 ? std::to_string(variables.size()) : "";
    variables.emplace_back(names.value(stem + number));
    samples_[variables.back()] = value;
    step.results.push_back(variables.back().name());
  }
  return variables;
}

std::vector<Var> Schedule::sample_tiles(const LoopRef& loop, int64_t count, int64_t largest_innermost,
                                        std::vector<int64_t> decision) {
  std::vector<Var> tiles;
  apply({"sample_tiles",
         {loop.name, std::to_string(count), std::to_string(largest_innermost)},
         {},
         std::move(decision)},
        [&](Function& function, Step& step) {
          const Stmt statement = find_loop(function, loop.name).back();
          const Expr& extent = statement.as<For>()->extent;
          if (!extent.is_integer() || extent.integer() < 1 || extent.integer() > kLargestSize) {
            throw Refusal{statement,
                          fmt::format("the extent {} has no factors to choose from", to_string(extent)),
                          "sample_choice picks from sizes that need not divide it"};
          }
          if (count < 2 || count > kMostTiles || largest_innermost < 1) {
            throw Refusal{
                statement,
                fmt::format("cannot make {} tiles with the last at most {}", count, largest_innermost),
                fmt::format("ask for 2 to {} tiles, and a positive limit", kMostTiles)};
          }
          std::vector<int64_t>& factors = step.decision;
          if (factors.empty()) {
            factors.assign(count, extent.integer());
            for (int64_t i = count - 1; i > 0; --i) {
              const std::vector<int64_t> choices =
                  divisors_of(factors[0], i == count - 1 ? largest_innermost : factors[0]);
              factors[i] = choices[draw(choices.size())];
              factors[0] /= factors[i];
            }
          }
          if (std::ssize(factors) != count || !multiply_to(factors, extent.integer()) ||
              factors.back() > largest_innermost) {
            throw Refusal{statement,
                          fmt::format("the decision is not {} factors of {} with the last at most {}", count,
                                      extent.integer(), largest_innermost),
                          "leave the decision out to draw a new one"};
          }
          tiles = add_samples(step, loop.name + "_tile");
        });
  return tiles;
}

Var Schedule::sample_choice(const std::vector<int64_t>& candidates, std::vector<int64_t> decision) {
  Var choice;
  apply({"sample_choice", {fmt::format("[{}]", fmt::join(candidates, ", "))}, {}, std::move(decision)},
        [&](Function&, Step& step) {
          if (candidates.empty())
            throw Refusal{{}, "there is nothing to choose from", "give at least one candidate"};
          if (std::ranges::min(candidates) < -kLargestSize || std::ranges::max(candidates) > kLargestSize)
            throw Refusal{{}, "a candidate is larger than any size", "use smaller numbers"};
          if (step.decision.empty()) step.decision = {candidates[draw(candidates.size())]};
          if (step.decision.size() != 1 || std::ranges::count(candidates, step.decision[0]) == 0) {
            throw Refusal{
                {}, "the decision is not one of the candidates", "leave the decision out to draw a new one"};
          }
          choice = add_samples(step, "choice")[0];
        });
  return choice;
}

}  // namespace ingot::tir
