#include "tests/tir/schedule/random_program.h"

#include <fmt/format.h>

#include <algorithm>

namespace ingot::test {
namespace {

using Strings = std::vector<std::string>;

std::string joined(const Strings& parts, const char* separator = ", ") {
  return fmt::format("{}", fmt::join(parts, separator));
}

/// The value of an extent, or zero for a symbolic one.
int number(const std::string& extent) { return std::atoi(extent.c_str()); }

struct Array {
  std::string name;
  Strings shape;
};

struct RandomAxis {
  std::string name;
  std::string extent;
};

/// Each choice is made in a statement of its own, since C++ leaves the order of arguments open.
class Generator {
 public:
  explicit Generator(Dice& dice) : dice_(dice), dtype_(dice.one_in(2) ? "f32" : "i32") {}

  std::string generate() {
    // Compiled code reads its sizes off the inputs.
    input({"M", "N", "Z"});
    Strings shape(dice_.between(1, 3));
    for (std::string& size : shape) size = extent();
    arrays_.push_back(input(shape));
    const int stages = dice_.between(1, 4);
    for (int i = 0; i < stages; ++i) {
      add_stage(fmt::format("s{}", i), i + 1 == stages || dice_.one_in(8));
      if (dice_.one_in(10)) add_in_place_stage(fmt::format("u{}", i));
    }
    return fmt::format("func random<M, N, Z>({}, {}) {{\n{}{}}}\n", joined(inputs_), joined(outputs_),
                       temporaries_, body_);
  }

 private:
  std::string extent() {
    return dice_.pick<std::string>({"1", "2", "3", "4", "4", "5", "6", "7", "8", "8", "12", "M", "N", "N"});
  }
  std::string declaration(const Array& array) const {
    return fmt::format("{}: {}[{}]", array.name, dtype_, joined(array.shape));
  }

  Array input(const Strings& shape) {
    Array array{fmt::format("x{}", inputs_.size()), shape};
    inputs_.push_back(declaration(array));
    return array;
  }

  /// An index that is within `size` for all values of the axes, or else adds to `conditions`.
  std::string index(const std::string& size, const RandomAxis& axis, Strings& conditions) {
    const std::string& name = axis.name;
    const int room = number(size) != 0 && number(axis.extent) != 0 ? number(size) - number(axis.extent) : -1;
    const RandomAxis other = dice_.pick(axes_);
    if (room > 0 && number(other.extent) != 0 && number(other.extent) <= room + 1 && !dice_.one_in(3))
      return name + " + " + other.name;
    if (room >= number(axis.extent) && dice_.one_in(2)) return name + " * 2";
    if (room > 0) return fmt::format("{} + {}", name, dice_.between(0, room));
    if (axis.extent == size && !dice_.one_in(5)) return name;
    if (axis.extent == size && dice_.one_in(2))
      return dice_.one_in(2) ? size + " - 1 - " + name : name + " // 2";
    switch (dice_.between(0, 4)) {
      case 0: return name + " % " + size;
      case 1: return fmt::format("min({}, {} - 1)", name, size);
      case 2: return fmt::format("i64({}[{}]) % {}", input({axis.extent}).name, name, size);
      default:
        const std::string shifted = fmt::format("{} + {}", name, dice_.between(-1, 1));
        conditions.push_back(fmt::format("0 <= {0} and {0} < {1}", shifted, size));
        return shifted;
    }
  }

  /// Loads an element, with each dimension following one of `followed`, or any axis.
  std::string load(const Array& array, const std::vector<RandomAxis>& followed, Strings& conditions) {
    Strings indices;
    for (size_t i = 0; i < array.shape.size(); ++i) {
      const auto same = std::ranges::find(axes_, array.shape[i], &RandomAxis::extent);
      const RandomAxis axis = i < followed.size()   ? followed[i]
                              : same != axes_.end() ? *same
                                                    : dice_.pick(axes_);
      indices.push_back(index(array.shape[i], axis, conditions));
    }
    return fmt::format("{}[{}]", array.name, joined(indices));
  }

  /// A load or two, the first from the latest array, so that every result is used.
  std::string value(const std::vector<RandomAxis>& followed, Strings& conditions) {
    const std::string first = load(arrays_.back(), followed, conditions);
    if (dice_.one_in(4)) return first + " + 1";
    std::vector<RandomAxis> some = axes_;
    dice_.shuffle(some);
    some.resize(std::min<size_t>(some.size(), 2));
    Strings shape;
    for (const RandomAxis& axis : some) shape.push_back(axis.extent);
    if (dice_.one_in(2)) return first + " * " + load(input(shape), some, conditions);
    const Array earlier = dice_.pick(arrays_);
    const std::string second =
        load(earlier, earlier.name == arrays_.back().name ? followed : std::vector<RandomAxis>{}, conditions);
    return dice_.one_in(2) ? first + " - " + second : fmt::format("max({}, {})", first, second);
  }

  /// One axis for each dimension of the latest array, which it returns, and perhaps some more.
  std::vector<RandomAxis> choose_axes() {
    axes_.clear();
    for (const std::string& size : arrays_.back().shape) {
      const std::string shorter = std::to_string(std::max(number(size) - dice_.between(1, 3), 1));
      axes_.push_back(
          {std::string(1, "ijkl"[axes_.size()]), number(size) > 2 && dice_.one_in(4) ? shorter : size});
    }
    std::vector<RandomAxis> followed = axes_;
    if (axes_.size() < 3 && dice_.one_in(2)) axes_.push_back({"p", extent()});
    if (dice_.one_in(3)) dice_.shuffle(axes_);
    return followed;
  }

  /// Where a block with these spatial axes stores, which also settles the shape of its result.
  std::string target(Array& result, std::vector<RandomAxis> spatial) {
    if (dice_.one_in(6)) dice_.shuffle(spatial);
    Strings indices;
    for (const RandomAxis& axis : spatial) {
      const bool joins = !indices.empty() && number(axis.extent) != 0 && number(result.shape.back()) != 0 &&
                         dice_.one_in(12);
      if (joins) {
        indices.back() = fmt::format("({}) * {} + {}", indices.back(), axis.extent, axis.name);
        result.shape.back() = std::to_string(number(result.shape.back()) * number(axis.extent));
      } else {
        indices.push_back(dice_.one_in(25) ? axis.extent + " - 1 - " + axis.name : axis.name);
        result.shape.push_back(axis.extent);
      }
    }
    if (spatial.empty()) result.shape = {"1"};
    return fmt::format("{}[{}]", result.name, spatial.empty() ? "0" : joined(indices));
  }

  std::string reduction(const std::string& element, const std::vector<RandomAxis>& spatial,
                        const std::string& term, const Strings& conditions) {
    std::string start = std::to_string(dice_.between(0, 2));
    if (!spatial.empty() && dice_.one_in(4)) {
      const Array& latest = arrays_.back();
      const Array source = latest.shape == Strings{spatial[0].extent} ? latest : input({spatial[0].extent});
      start = fmt::format("{}[{}]", source.name, spatial[0].name);
    }
    const std::string op = dice_.pick<std::string>({"", "", "max", "min"});
    const std::string update =
        op.empty() ? element + " += " + term : fmt::format("{0} = {1}({0}, {2})", element, op, term);
    return fmt::format(
        "init {} = {}\n    {}", element, start,
        conditions.empty() ? update : fmt::format("if {} {{ {} }}", joined(conditions, " and "), update));
  }

  void add_stage(const std::string& name, bool is_output) {
    const std::vector<RandomAxis> followed = choose_axes();
    const int count = static_cast<int>(axes_.size());
    const std::vector<RandomAxis> spatial(
        axes_.begin(), axes_.end() - (dice_.one_in(2) ? dice_.between(1, std::min(count, 2)) : 0));
    Strings conditions;
    std::string term = value(followed, conditions);
    if (axes_.size() < 4 && dice_.one_in(8)) {
      axes_.push_back({"z", "Z"});
      term += fmt::format(" + {}[z]", input({"Z"}).name);
    }
    Strings header;
    for (const RandomAxis& axis : axes_)
      header.push_back(
          fmt::format("{}{} in {}", header.size() < spatial.size() ? "" : "reduce ", axis.name, axis.extent));

    Array result{name};
    const std::string element = target(result, spatial);
    std::string contents = element + " = " + term;
    if (spatial.size() < axes_.size()) {
      contents = reduction(element, spatial, term, conditions);
    } else if (!conditions.empty()) {
      contents = fmt::format("{} = if_else({}, {}, 0)", element, joined(conditions, " and "), term);
    }
    body_ += fmt::format("  block {}({}) {{\n    {}\n  }}\n", name, joined(header), contents);
    if (is_output) outputs_.push_back(declaration(result));
    if (!is_output) temporaries_ += "  temp " + declaration(result) + "\n";
    arrays_.push_back(result);
  }

  /// Updates an earlier result from its own neighbouring elements, so that the order of iterations matters.
  void add_in_place_stage(const std::string& name) {
    const Array array = arrays_[dice_.between(1, static_cast<int>(arrays_.size()) - 1)];
    Strings axes;
    Strings own;
    Strings neighbour;
    for (const std::string& size : array.shape) {
      own.emplace_back(1, "abcd"[own.size()]);
      axes.push_back(own.back() + " in " + size);
      neighbour.push_back(
          dice_.pick<std::string>({own.back(), own.back(), fmt::format("max({} - 1, 0)", own.back()),
                                   fmt::format("min({} + 1, {} - 1)", own.back(), size)}));
    }
    const std::string store =
        fmt::format("{0}[{1}] = {0}[{2}] + 1", array.name, joined(own), joined(neighbour));
    body_ += dice_.one_in(2) ? fmt::format("  block {}({}) {{ {} }}\n", name, joined(axes), store)
                             : fmt::format("  for {} {{ {} }}\n", joined(axes), store);
  }

  Dice& dice_;
  std::string dtype_;
  std::vector<Array> arrays_;
  Strings outputs_;
  /// Those of the stage that is being made.
  std::vector<RandomAxis> axes_;
  Strings inputs_;
  std::string temporaries_;
  std::string body_;
};

}  // namespace

std::string random_program(Dice& dice) { return Generator(dice).generate(); }

}  // namespace ingot::test
